"""Splits, metrics, baselines, checks and importance."""
