"""Time `rasterize_run` against pyteomics and OpenMS, on runs that OpenMS wrote.

    pip install "mslight[bench]"
    python benchmarks/rasterize.py [--folder KEPT]
    python benchmarks/rasterize.py --formats mzML --readers mslight --repeat 10   # memory

Each reader runs in a process of its own, may use every core, and is timed after its imports. The
peers only read the spectra and sum them; mslight also bins them into 101 images of 512 x 512.
`floor` is base64 and inflate alone, on one core. Peak memory is that of the largest process, as
Linux gives it; CPU time includes the workers'.
"""

import argparse
import base64
import json
import mmap
import os
import re
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import timing

WINDOWS = 100
POINTS = {1: 12_000, 2: 950}  # per spectrum, by MS level
FORMATS = ["mzML", "numpress.mzML", "zlib.mzXML", "plain.mzXML"]


def write(path: Path, cycles: int) -> None:
    import pyopenms as oms

    rng = np.random.default_rng(0)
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
        experiment.addSpectrum(spectrum)
    file = oms.MzMLFile() if path.suffix == ".mzML" else oms.MzXMLFile()
    options = file.getOptions()
    options.setCompression(True)
    if path.name.endswith("numpress.mzML"):
        mz_method, intensity_method = oms.NumpressConfig(), oms.NumpressConfig()
        mz_method.setCompression("linear")
        intensity_method.setCompression("pic")
        options.setNumpressConfigurationMassTime(mz_method)
        options.setNumpressConfigurationIntensity(intensity_method)
    file.setOptions(options)
    file.store(str(path), experiment)
    if path.name.endswith("zlib.mzXML"):  # OpenMS reads these, but writes only plain mzXML
        peaks = rb'compressionType="none" compressedLen="0"\s*>([^<]+)'
        text, changed = re.subn(peaks, _compress, path.read_bytes())
        assert changed == experiment.size()
        path.write_bytes(text)


def _compress(found: re.Match) -> bytes:
    data = zlib.compress(base64.b64decode(found[1]))
    return b'compressionType="zlib" compressedLen="%d">%s' % (len(data), base64.b64encode(data))


def repeat_spectra(path: Path, times: int, larger: Path) -> None:
    text = path.read_bytes()
    tags = {".mzML": (b"<spectrum ", b"</spectrumList"), ".mzXML": (b"<scan ", b"</msRun")}
    first, last = tags[path.suffix]
    start, end = text.index(first), text.rindex(last)
    with open(larger, "wb") as file:
        file.writelines([text[:start], *[text[start:end]] * times, text[end:]])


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


def floor_reader():
    import deflate
    import pybase64

    def read(path):
        tag = b"<binary>" if path.endswith("mzML") else b"<peaks "
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
            end = 0
            while (start := text.find(tag, end)) >= 0:
                start = text.find(b">", start) + 1
                data = pybase64.b64decode(text[start : (end := text.find(b"<", start))], None, True)
                if not path.endswith("plain.mzXML"):
                    deflate.zlib_decompress(data, 4 * len(data))
        return np.nan

    return read


READERS = {
    "mslight": mslight_reader,
    "mslight-1-core": lambda: mslight_reader(jobs=1),
    "floor": floor_reader,
    "openms": openms_reader,
    "pyteomics": pyteomics_reader,
}


def measure(name: str, path: str) -> dict[str, float]:
    total, cost = timing.measure(READERS[name](), path)
    return cost | {"total": float(total)}


def child(*arguments: object) -> str:
    command = [sys.executable, __file__, *map(str, arguments)]
    free = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=free).stdout


def compare(path: Path, names: list[str], tries: int) -> None:
    images = (WINDOWS + 1) * 512 * 512 * 4 / 1e6
    print(f"{path.name}, {path.stat().st_size / 1e6:.0f} MB; the images are {images:.0f} MB")
    first = None
    for name in names:
        lines = [child("--read", name, path).splitlines()[-1] for _ in range(tries)]
        result = min(map(json.loads, lines), key=lambda found: found["wall"])
        first = first or result
        same = np.isclose(result["total"], first["total"], rtol=1e-6)
        assert same or name == "floor", f"{name} read other numbers"
        print(f"  {name:15} {timing.beside(result, first)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=300)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--readers", nargs="*", choices=READERS, default=list(READERS))
    parser.add_argument("--tries", type=int, default=1, help="of which the fastest counts")
    parser.add_argument("--repeat", type=int, default=1, help="the spectra, for a larger file")
    parser.add_argument("--folder", type=Path, help="keep the written runs here, and reuse them")
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.read:
        return print(json.dumps(measure(*args.read)))
    if args.write:
        return write(args.write, args.cycles)
    for format in args.formats:
        with tempfile.TemporaryDirectory() as scratch:
            path = (args.folder or Path(scratch)) / f"{args.cycles}_cycles.{format}"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                child("--write", path, "--cycles", args.cycles)
            if args.repeat > 1:
                repeat_spectra(path, args.repeat, path := Path(scratch) / f"repeated.{format}")
            compare(path, args.readers, args.tries)


if __name__ == "__main__":
    main()
