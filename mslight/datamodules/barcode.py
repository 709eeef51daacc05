"""Peak tables as barcodes."""

from mslight.datamodules.table import TableDataModule
from mslight.methods.barcode.measure import BarcodeSettings
from mslight.methods.barcode.preprocess import BarcodePreprocessing
from mslight.methods.barcode.presentation import BarcodePresentation


class BarcodeDataModule(TableDataModule):
    """Serves RGB barcodes (3, height, width). `BarcodeSettings` explains the arguments."""

    Settings = BarcodeSettings
    Preprocessing = BarcodePreprocessing
    Presentation = BarcodePresentation
