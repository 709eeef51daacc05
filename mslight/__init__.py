"""Classify clinical samples from mass-spectrometry and proteomics data."""

from mslight.errors import InputError as InputError
from mslight.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__,
    InputError="errors",
    train="commands.train",
    Run="study.run",
    load_model="study.saved",
    SavedModel="study.saved",
    TableClassifier="commands.scikit",
    TableRegressor="commands.scikit",
    read_table="io.table",
    read_annotated_table="io.table",
    read_spectrum="io.spectra.reader",
    Spectrum="io.spectra.reader",
    rasterize_run="methods.swath.images",
    find_features="methods.swath.table",
    read_slide="methods.imaging.slides",
    find_cores="methods.tma.cores",
    read_gel="io.gel",
    find_spots="methods.gel.spots",
    align_gel="methods.gel.alignment",
)
