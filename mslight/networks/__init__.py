"""Plain `nn.Module`s, from tensors to tensors."""
