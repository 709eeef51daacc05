"""The parts of `mslight.io.table`. What is known of each maker's export is in `layouts`."""
