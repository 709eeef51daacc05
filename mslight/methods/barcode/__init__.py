"""Peak tables drawn as barcodes."""
