"""What is particular to each kind of measurement, a folder each."""
