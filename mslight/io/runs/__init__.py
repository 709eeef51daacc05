"""LC-MS runs in mzML and mzXML. `reader.open_run` is the way in."""
