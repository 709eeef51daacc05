"""LC-MS runs: mzML, mzXML, Thermo .raw and timsTOF .d. `reader.open_run` is the way in."""
