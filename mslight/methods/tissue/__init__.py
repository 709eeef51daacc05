"""Whole tissue sections from imzML slides."""
