"""Raw LC-MS runs as images."""
