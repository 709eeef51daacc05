"""Every call that the server has made, in SQLite."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from mslight.errors import InputError
from mslight.io.files import plain
from mslight.report.patients import PatientPage

FORMAT = 1
RECENT = 30  # samples, whose z-scores are kept to look for a shift
_SCHEMA = f"""
BEGIN;
CREATE TABLE patients (
    id INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER, time TEXT, model TEXT, patient TEXT,
    status TEXT, call TEXT, reason TEXT, fields TEXT, page TEXT, truth TEXT, seen INTEGER
);
CREATE TABLE samples (
    id INTEGER PRIMARY KEY, entry INTEGER REFERENCES patients ON DELETE CASCADE, batch INTEGER,
    time TEXT, model TEXT, sample TEXT, role TEXT, status TEXT, novelty REAL, signal REAL,
    fields TEXT, scores BLOB
);
CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT);
CREATE TABLE models (model TEXT PRIMARY KEY, features TEXT);
CREATE INDEX by_batch ON patients (batch);
CREATE INDEX by_entry ON samples (entry);
CREATE INDEX with_scores ON samples (id) WHERE scores IS NOT NULL;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Sample:
    """One measurement.

    Args:
        fields: Its row of predictions.csv. A QC injection has only `sample` and `novelty`.
        signal: The median of its intensities.
        scores: Its z-scores, NaN where missing; None if it was not measured.
    """

    fields: dict[str, Any]
    signal: float = np.nan
    scores: np.ndarray | None = None


@dataclass(frozen=True)
class Entry:
    """One patient of one upload.

    Args:
        page: Their call in words, and their page.
        fields: Their row of patients.csv.
        samples: Their measurements.
        truth: Their outcome, if the sheet had it.
        seen: Whether the model was trained on them, so that their call validates nothing.
    """

    page: PatientPage
    fields: dict[str, Any]
    samples: list[Sample]
    truth: str = ""
    seen: bool = False


class History:
    """A batch is written whole or not at all, and is on the disk before it is answered.

    Args:
        file: The database, which only its owner can read.
        model: The checksum of the model in use. Other models' calls are kept, and not charted.
    """

    def __init__(self, file: Path, model: str) -> None:
        self.file, self.model = file, model
        file.touch(0o600)
        try:
            with self._connect() as db:
                if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                    db.executescript(_SCHEMA)
                format = db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError:
            format = 0
        if format != FORMAT:
            advice = "Upgrade mslight to open it." if format > FORMAT else "Choose another output."
            raise InputError(f"{file} is not a history of format {FORMAT}. {advice}")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self.file, timeout=60)) as db:
            db.row_factory = sqlite3.Row
            db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
            with db:
                yield db

    def _rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        with self._connect() as db:
            return [dict(row) for row in db.execute(query, values)]

    def add(self, entries: list[Entry], qc: list[Sample], features: list[str]) -> int:
        """Gives the batch's number. `features` name the samples' scores, if they have any."""
        with self._connect() as db:
            if features:
                db.execute(
                    "INSERT OR IGNORE INTO models VALUES (?, ?)", (self.model, json.dumps(features))
                )
            batch = db.execute("INSERT INTO batches DEFAULT VALUES").lastrowid or 0
            when = (batch, datetime.now(UTC).isoformat(timespec="seconds"), self.model)
            for entry in entries:
                page = entry.page
                words = (page.patient, page.status, page.call, page.reason)
                number = db.execute(
                    "INSERT INTO patients VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*when, *words, _json(entry.fields), str(page.markup), entry.truth, entry.seen),
                ).lastrowid
                _add_samples(db, (number, *when), "sample", entry.samples)
            _add_samples(db, (None, *when), "qc", qc)
            db.execute(
                "UPDATE samples SET scores = NULL WHERE scores IS NOT NULL AND id NOT IN "
                "(SELECT id FROM samples WHERE scores IS NOT NULL ORDER BY id DESC LIMIT ?)",
                (RECENT,),
            )
        return batch

    def entries(self, batch: int | None = None, search: str = "", most: int = -1) -> list[dict]:
        """Without their pages: those of a batch in order, or else the newest first."""
        columns = "id, batch, time, model, patient, status, call, reason, truth"
        if batch is not None:
            return self._rows(f"SELECT {columns} FROM patients WHERE batch = ?", batch)
        return self._rows(
            f"SELECT {columns} FROM patients WHERE instr(lower(patient), lower(?)) "
            "ORDER BY id DESC LIMIT ?", search, most,
        )  # fmt: skip

    def pages(self, batch: int | None, entry: int | None) -> list[dict[str, Any]]:
        query = "SELECT patient, status, call, reason, page FROM patients WHERE batch = ? OR id = ?"
        return self._rows(query, batch, entry)

    def calls(self, batch: int) -> list[dict[str, Any]]:
        """Rows of predictions.csv."""
        query = "SELECT fields FROM samples WHERE batch = ? AND role = 'sample' ORDER BY id"
        return [json.loads(row["fields"]) for row in self._rows(query, batch)]

    def samples(self, role: str, most: int) -> list[dict[str, Any]]:
        """The last ones that this model saw, the oldest first."""
        return self._rows(
            "SELECT entry, time, status, novelty, signal, scores FROM samples "
            "WHERE model = ? AND role = ? ORDER BY id DESC LIMIT ?", self.model, role, most,
        )[::-1]  # fmt: skip

    def features(self) -> list[str]:
        rows = self._rows("SELECT features FROM models WHERE model = ?", self.model)
        return json.loads(rows[0]["features"]) if rows else []

    def diagnosed(self) -> list[dict[str, Any]]:
        """Each diagnosed patient's last call by this model, with its `truth` and `seen`."""
        rows = self._rows(
            "SELECT fields, truth, seen, max(id) FROM patients WHERE model = ? AND truth != '' "
            "GROUP BY patient, truth", self.model,
        )  # fmt: skip
        return [json.loads(row.pop("fields")) | row for row in rows]

    def diagnose(self, entry: int, truth: str) -> bool:
        with self._connect() as db:
            query = "UPDATE patients SET truth = ? WHERE id = ?"
            return db.execute(query, (truth, entry)).rowcount > 0

    def delete(self, patient: str) -> int:
        """All of a patient's entries, by any model, with no trace left in the file."""
        with self._connect() as db:
            query = "DELETE FROM patients WHERE lower(patient) = lower(?)"
            count = db.execute(query, (patient,)).rowcount
            db.commit()
            db.execute("VACUUM")
        return count


def _add_samples(db: sqlite3.Connection, where: tuple, role: str, samples: list[Sample]) -> None:
    for sample in samples:
        fields = plain(sample.fields)
        scores = None if sample.scores is None else sample.scores.astype("<f2").tobytes()
        own = (fields["sample"], role, fields.get("status"), fields.get("novelty"))
        db.execute(
            "INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*where, *own, plain(sample.signal), _json(fields), scores),
        )


def _json(fields: dict[str, Any]) -> str:
    return json.dumps(plain(fields))
