"""What a user is shown of several tables."""

import numpy as np

from mslight.methods.table.presentation import TablePresentation


class FusedPresentation(TablePresentation):
    @property
    def used(self) -> np.ndarray:
        return np.isfinite(np.hstack([t.scaling.scale for t in self.preprocessing.tables.values()]))

    def describe(self) -> str:
        fitted = self.preprocessing.tables
        each = [
            f"{name}: {TablePresentation(self.settings, part, fitted[name], None).steps()}"
            for name, part in self.measured.parts.items()
        ]
        lacking = "A sample that lacks a table got that table's training means."
        return " ".join([self.origin(), "Each table was prepared on its own.", *each, lacking])
