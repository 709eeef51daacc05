"""LightningModules: a network, a loss and an optimiser."""
