"""Time and peak memory of reading a simulated table, beside pandas.

    python benchmarks/read_table.py long 5      # a DIA-NN report of 5 GB
    python benchmarks/read_table.py parquet 5   # the same rows as Parquet
    python benchmarks/read_table.py rows 90     # 90 million cells, a sample in each row
    python benchmarks/read_table.py columns 90  # the same, a sample in each column

pandas only loads the needed columns; mslight also filters and pivots them. Each reader has its
own process. The file is written to the temporary folder, and deleted.
"""

import argparse
import io
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv
from timing import beside, measure

import mslight
from mslight.io.sheet import read_sheet

PRECURSORS, PROTEINS = 60_000, 7_500
Q_VALUES = ["Q.Value", "Global.Q.Value", "Lib.Q.Value", "PG.Q.Value", "Global.PG.Q.Value",
            "Lib.PG.Q.Value"]  # fmt: skip
OTHER_NUMBERS = 38  # a report of DIA-NN 1.8 has nearly 60 columns
BYTES_A_RUN = 33e6
WIDE_SAMPLES = 900


def simulated_run(name: str, rng: np.random.Generator) -> pa.Table:
    owner = np.arange(PRECURSORS) % PROTEINS
    proteins = pa.array([f"P{number:05d}" for number in range(PROTEINS)]).take(owner)
    peptides = [f"AGDLVTEK{number}R" for number in range(PRECURSORS)]
    columns = {
        "File.Name": pa.repeat(f"D:\\raw\\cohort\\{name}.raw", PRECURSORS),
        "Run": pa.repeat(name, PRECURSORS),
        **dict.fromkeys(["Protein.Group", "Protein.Ids", "Protein.Names", "Genes"], proteins),
        **dict.fromkeys(["Modified.Sequence", "Stripped.Sequence", "Precursor.Id"], peptides),
        "PG.MaxLFQ": rng.lognormal(13, 2, PROTEINS).round(1)[owner],
        "Precursor.Normalised": rng.lognormal(12, 2, PRECURSORS).round(1),
    }
    columns |= {name: rng.exponential(0.002, PRECURSORS).round(8) for name in Q_VALUES}
    columns |= {f"Score{n}": rng.random(PRECURSORS).round(6) for n in range(OTHER_NUMBERS)}
    return pa.table(columns)


def write_long(path: Path, gigabytes: float) -> list[str]:
    samples = [f"run_{number}" for number in range(round(gigabytes * 1e9 / BYTES_A_RUN) or 1)]
    rng = np.random.default_rng(0)
    schema = simulated_run("", rng).schema
    plain = csv.WriteOptions(delimiter="\t", quoting_style="none")
    if path.suffix == ".parquet":
        writer = pq.ParquetWriter(path, schema)
    else:
        writer = csv.CSVWriter(path, schema, write_options=plain)
    with writer:
        for sample in samples:
            writer.write_table(simulated_run(sample, rng))
    return samples


def write_wide(path: Path, millions: float, in_rows: bool) -> list[str]:
    samples = [f"s{number}" for number in range(WIDE_SAMPLES)]
    features = [f"M{number}" for number in range(int(millions * 1e6 / WIDE_SAMPLES))]
    across, down = (features, samples) if in_rows else (samples, features)
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write(",".join(["sample" if in_rows else "feature", *across]) + "\n")
        for name in down:
            text = io.BytesIO()
            csv.write_csv(pa.table({"v": rng.integers(10**6, 10**7, len(across))}), text)
            file.write(name + text.getvalue().decode()[3:-1].replace("\n", ",") + "\n")
    return samples


def with_pandas(path: str, columns: list[str] | None) -> tuple[int, ...]:
    if path.endswith(".parquet"):
        return pd.read_parquet(path, columns=columns).shape
    return pd.read_csv(path, sep="\t" if columns else ",", usecols=columns).shape


def with_mslight(path: str, samples: list[str], level: str | None = None) -> tuple[int, ...]:
    return mslight.read_table(path, samples, measure=level).shape


def as_sheet(path: str) -> tuple[int, ...]:
    return read_sheet(path).frame.shape


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kind", choices=["long", "parquet", "rows", "columns"])
    parser.add_argument("size", type=float, help="gigabytes of a report, or millions of cells")
    kind, size = vars(parser.parse_args()).values()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet" if kind == "parquet" else "table.txt")
        if kind in ("long", "parquet"):
            samples = write_long(path, size)
            needed = ["File.Name", "Run", "Protein.Group", "PG.MaxLFQ", *Q_VALUES]
            readers = {
                "pandas": partial(with_pandas, columns=needed),
                "mslight, proteins": partial(with_mslight, samples=samples),
                "mslight, precursors": partial(with_mslight, samples=samples, level="precursor"),
            }
        else:
            samples = write_wide(path, size, kind == "rows")
            readers = {
                "pandas": partial(with_pandas, columns=None),
                "mslight": partial(with_mslight, samples=samples),
            }
            if kind == "rows":
                readers["mslight, as a sheet"] = as_sheet
        print(f"{path.stat().st_size / 1e9:.2f} GB, {len(samples)} samples")
        first = None
        for name, read in readers.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                shape, result = process.submit(measure, read, str(path)).result()
            first = first or result
            print(f"{name:20} {beside(result, first)}  {shape}", flush=True)


if __name__ == "__main__":
    main()
