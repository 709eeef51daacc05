"""Gels, as a spot table."""

from mslight.datamodules.table import TableDataModule


class GelDataModule(TableDataModule):
    """Inputs are standardised spot vectors (row, spot)."""
