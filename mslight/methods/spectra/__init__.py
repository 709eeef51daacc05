"""One spectrum for each sample, as from MALDI-TOF or SELDI."""
