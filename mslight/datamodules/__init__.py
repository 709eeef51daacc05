"""A LightningDataModule for each method: its Dataset and its loaders."""
