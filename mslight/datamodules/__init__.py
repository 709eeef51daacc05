"""A LightningDataModule for each method: its Dataset and its loaders."""

from mslight.lazy import exports

__getattr__, __dir__, __all__ = exports(
    __name__,
    CohortDataModule="base",
    TableDataModule="table",
    SpectraDataModule="spectra",
    SwathDataModule="swath",
    TMADataModule="tma",
    TissueDataModule="tissue",
    GelDataModule="gel",
    BarcodeDataModule="barcode",
)
