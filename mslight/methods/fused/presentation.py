"""What a user is shown of several tables."""

from collections.abc import Callable

import numpy as np

from mslight.methods.table.presentation import TablePresentation


class FusedPresentation(TablePresentation):
    @property
    def used(self) -> np.ndarray:
        return np.isfinite(np.hstack([t.scaling.scale for t in self.preprocessing.tables.values()]))

    def measured_logs(self) -> np.ndarray:
        return self._side_by_side(TablePresentation.measured_logs)

    def logs(self) -> np.ndarray:
        return self._side_by_side(TablePresentation.logs)

    def _side_by_side(self, logs_of: Callable[[TablePresentation], np.ndarray]) -> np.ndarray:
        logs = np.full(self.measured.table.shape, np.nan)
        for name, part in self.measured.parts.items():
            own = TablePresentation(self.settings, part, self.preprocessing.tables[name], None)
            logs[np.ix_(self.measured.rows[name], self.prepared.tables == name)] = logs_of(own)
        return logs

    def describe(self) -> str:
        fitted = self.preprocessing.tables
        each = [
            f"{name}: {TablePresentation(self.settings, part, fitted[name], None).steps()}"
            for name, part in self.measured.parts.items()
        ]
        lacking = "A sample that lacks a table got that table's training means."
        return " ".join([self.origin(), "Each table was prepared on its own.", *each, lacking])
