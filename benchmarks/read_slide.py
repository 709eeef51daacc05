"""Time `read_slide` against a plain loop over pyimzML, and against M2aia.

    python benchmarks/read_slide.py [--lines 168] [--m2aia PYTHON]

`--m2aia` names a Python that has the m2aia package. Each reader runs in a process of its own, is
timed after its imports, and makes the same 205 ion images. mslight alone also checks the
.ibd's SHA-1, on a second thread. Memory is read as Linux gives it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timing

WIDTH = 210
PEAKS, TOLERANCE = np.linspace(510, 2990, 205), 0.5
POINTS = {"continuous": 6000, "processed": 2000}  # either way, 24 kB a pixel


def write(path: Path, mode: str, lines: int) -> None:
    from pyimzml.ImzMLWriter import ImzMLWriter

    rng = np.random.default_rng(0)
    mz = np.linspace(500, 3000, POINTS[mode])
    kind = "profile" if mode == "continuous" else "centroid"
    with ImzMLWriter(str(path), mode=mode, spec_type=kind, polarity="positive") as writer:
        for y, x in np.ndindex(lines, WIDTH):
            own = mz + rng.normal(0, 0.01) * (mode == "processed")
            writer.addSpectrum(own, rng.random(len(mz), np.float32), (x + 1, y + 1, 1))


def mslight_reader(references=()):
    from mslight import read_slide

    return lambda path: read_slide(path, PEAKS, TOLERANCE, None, references=references).cube


def loop_reader():
    from pyimzml.ImzMLParser import ImzMLParser

    def read(path):
        with ImzMLParser(path) as parser:
            width, height, _ = np.max(parser.coordinates, 0)
            cube = np.zeros((height, width, len(PEAKS)), np.float32)
            for index, (x, y, _) in enumerate(parser.coordinates):
                mz, intensity = parser.getspectrum(index)
                running = np.concatenate([[0], np.cumsum(intensity, dtype=float)])
                start = mz.searchsorted(PEAKS - TOLERANCE)
                stop = mz.searchsorted(PEAKS + TOLERANCE, "right")
                cube[y - 1, x - 1] = running[stop] - running[start]
        return cube

    return read


def m2aia_reader():
    import m2aia

    def read(path):
        image = m2aia.ImzMLReader(path)
        image.SetPooling("Sum")
        return np.stack([image.GetArray(mz, TOLERANCE, squeeze=True) for mz in PEAKS], 2)

    return read


READERS = {
    "mslight": mslight_reader,
    "mslight, with drift": lambda: mslight_reader(PEAKS),
    "pyimzML loop": loop_reader,
    "M2aia": m2aia_reader,
}


def measure(name: str, path: str) -> dict[str, float]:
    cube, cost = timing.measure(READERS[name](), path)
    return cost | {"total": float(cube.sum(dtype=float))}


def compare(path: Path, pythons: dict[str, str], tries: int) -> None:
    ours = None
    for name, python in pythons.items():
        command = [python, __file__, "--read", name, path]
        # In the slide's folder, as M2aia leaves a file.
        runs = [subprocess.run(command, capture_output=True, cwd=path.parent) for _ in range(tries)]
        if (done := max(runs, key=lambda run: abs(run.returncode))).returncode:
            print(f"  {name:20} failed: {done.stderr.decode()[-300:].strip() or done.returncode}")
            continue
        results = [json.loads(run.stdout.splitlines()[-1]) for run in runs]
        result = min(results, key=lambda found: found["wall"])
        ours = ours or result
        share = result["total"] / ours["total"]
        print(f"  {name:20} {timing.beside(result, ours)}  sum {share:.4f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=168, help=f"of {WIDTH} pixels")
    parser.add_argument("--modes", nargs="+", choices=POINTS, default=list(POINTS))
    parser.add_argument("--tries", type=int, default=1, help="of which the fastest counts")
    parser.add_argument("--m2aia", type=os.path.abspath)
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.read:
        return print(json.dumps(measure(*args.read)))
    pythons = dict.fromkeys(READERS, sys.executable) | {"M2aia": args.m2aia}
    for mode in args.modes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "slide.imzML"
            write(path, mode, args.lines)
            size = path.with_suffix(".ibd").stat().st_size / 1e6
            print(f"{mode}: {args.lines * WIDTH:,} pixels, {size:.0f} MB, {len(PEAKS)} peaks")
            compare(path, {name: python for name, python in pythons.items() if python}, args.tries)


if __name__ == "__main__":
    main()
