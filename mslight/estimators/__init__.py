"""Fit, predict, save and load: a Lightning model, a classical one, or a stack of them."""
