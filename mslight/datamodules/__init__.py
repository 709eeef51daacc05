"""One DataModule per data type."""
