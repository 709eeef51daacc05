"""Single spectra: Bruker flex, mzML, mzXML and text. `reader.read_spectrum` is the way in."""
