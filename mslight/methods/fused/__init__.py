"""Several tables of the same samples."""
