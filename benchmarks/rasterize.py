"""Time `rasterize_run` against pyteomics and OpenMS, on runs that OpenMS wrote.

    pip install "mslight[bench]"
    python benchmarks/rasterize.py [--cycles 300] [--peers pyteomics openms]

Each reader runs in a process of its own, and is timed after its imports. The peers only read the
spectra and sum them; mslight also bins them into 101 images of 512 x 512. CPU time and
memory include worker processes, and are read as Linux gives them.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

WINDOWS = 100
POINTS = {1: 12_000, 2: 1_150}  # per spectrum, by MS level


def write(path: Path, cycles: int) -> None:
    import pyopenms as oms

    rng = np.random.default_rng(0)
    consumer = oms.PlainMSDataWritingConsumer(str(path)) if path.suffix == ".mzML" else None
    file = oms.MzMLFile() if consumer else oms.MzXMLFile()
    options = file.getOptions()
    options.setCompression(True)
    (consumer or file).setOptions(options)
    if consumer:
        consumer.setExpectedSize(cycles * (WINDOWS + 1), 0)
    experiment = oms.MSExperiment()
    for index in range(cycles * (WINDOWS + 1)):
        window = index % (WINDOWS + 1)
        spectrum = oms.MSSpectrum()
        spectrum.setMSLevel(2 if window else 1)
        spectrum.setRT(0.033 * index)
        spectrum.setNativeID(f"scan={index + 1}")
        if window:
            precursor = oms.Precursor()
            precursor.setMZ(396.0 + 8 * window)
            precursor.setIsolationWindowLowerOffset(4.0)
            precursor.setIsolationWindowUpperOffset(4.0)
            spectrum.setPrecursors([precursor])
        points = rng.poisson(POINTS[spectrum.getMSLevel()])
        mz = np.sort(rng.uniform(100, 1900, points))
        spectrum.set_peaks((mz, rng.lognormal(5, 1.5, points).round().astype(np.float32)))
        consumer.consumeSpectrum(spectrum) if consumer else experiment.addSpectrum(spectrum)
    if not consumer:
        file.store(str(path), experiment)


def mslight_reader(jobs=None):
    from mslight import rasterize_run

    return lambda path: rasterize_run(path, reduce="sum", jobs=jobs).images.sum(dtype=float)


def pyteomics_reader():
    from psims.controlled_vocabulary import controlled_vocabulary as vocabulary
    from pyteomics import mzml, mzxml

    vocabulary.obo_cache.use_remote = False
    cv = vocabulary.load_psims()

    def read(path):
        mzML = path.endswith("mzML")
        reader = mzml.MzML(path, cv=cv, use_index=False) if mzML else mzxml.read(path)
        return sum(spectrum["intensity array"].sum(dtype=float) for spectrum in reader)

    return read


def openms_reader():
    import pyopenms as oms

    def read(path):
        experiment = oms.MSExperiment()
        (oms.MzMLFile() if path.endswith("mzML") else oms.MzXMLFile()).load(path, experiment)
        return sum(spectrum.get_peaks()[1].sum(dtype=float) for spectrum in experiment)

    return read


READERS = {
    "mslight": mslight_reader,
    "mslight-1-core": lambda: mslight_reader(jobs=1),
    "pyteomics": pyteomics_reader,
    "openms": openms_reader,
}


def measure(name: str, path: str) -> dict[str, float]:
    read = READERS[name]()
    wall, cpu = time.perf_counter(), time.process_time()
    total = float(read(path))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    workers = [child.pid for child in multiprocessing.active_children()]
    cpu += sum(_cpu_seconds(pid) for pid in workers)
    memory = sum(_peak_megabytes(pid) for pid in ["self", *workers])
    return {"wall": wall, "cpu": cpu, "memory": memory, "total": total}


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _peak_megabytes(pid: int | str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def child(*arguments: object) -> str:
    command = [sys.executable, __file__, *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compare(path: Path, peers: list[str]) -> None:
    images = (WINDOWS + 1) * 512 * 512 * 4 / 1e6
    print(f"{path.suffix[1:]}, {path.stat().st_size / 1e6:.0f} MB; the images are {images:.0f} MB")
    names = ["mslight", "mslight-1-core", *peers]
    results = {name: json.loads(child("--read", name, path).splitlines()[-1]) for name in names}
    ours = results["mslight"]
    for name, result in results.items():
        assert np.isclose(result["total"], ours["total"], rtol=1e-6), f"{name} read other numbers"
        print(
            f"  {name:17} wall {result['wall']:5.1f} s ({result['wall'] / ours['wall']:4.1f}x)"
            f"  CPU {result['cpu']:5.1f} s ({result['cpu'] / ours['cpu']:4.1f}x)"
            f"  peak {result['memory']:5.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=300)
    parser.add_argument("--formats", nargs="+", default=["mzML", "mzXML"])
    parser.add_argument("--peers", nargs="*", default=["pyteomics", "openms"])
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.read:
        print(json.dumps(measure(*args.read)))
    elif args.write:
        write(args.write, args.cycles)
    else:
        for format in args.formats:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / f"run.{format}"
                child("--write", path, "--cycles", args.cycles)
                compare(path, args.peers)


if __name__ == "__main__":
    main()
