"""From raw runs to an aligned table of features, beside OpenMS and asari.

    pip install 'pyopenms>=3.6' asari-metabolomics   # in this environment, or in that of --peers
    python benchmarks/features.py speed [--runs 12] [--folder KEPT] [--peers PYTHON]
    python benchmarks/features.py faah SHEET [--peers PYTHON]
    python benchmarks/features.py memory [--runs 5 20] [--cycles 7200 --ions 1950000]

Each tool runs in a new process on two cores, and is timed whole, imports included. mslight's cache
is empty; its loops were compiled before, as they are once after installing.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

CORES = 2
ORBITRAP = {"ppm": 5.0, "noise": 1000.0, "width": 6.0, "shift": 15.0}
FAAH = {"ppm": 600.0, "noise": 500.0, "width": 30.0, "shift": 60.0}


def simulate(path: Path, run: int, cycles: int, compounds: int) -> None:
    """An MS1 run of an Orbitrap: two scans a second, three isotopes a compound, and noise."""
    from mslight.methods.swath.simulate import Scan, write_mzml

    same, rng = np.random.default_rng(0), np.random.default_rng(run + 1)
    mz, apex = same.uniform(100, 1000, compounds), np.sort(same.uniform(0, cycles / 2, compounds))
    height = same.lognormal(12, 1.3, compounds) * rng.lognormal(0, 0.4, compounds)
    apex, drift = apex * rng.normal(1, 0.004) + rng.normal(0, 2), rng.normal(0, 1)
    steps = np.arange(3)[:, None]

    def scans():
        for now in np.arange(cycles) / 2:
            own = slice(*np.searchsorted(apex, [now - 9, now + 9]))
            shape = height[own] * np.exp(-0.5 * ((now - apex[own]) / 2.5) ** 2)
            y = (shape * (mz[own] / 1500) ** steps / [[1], [1], [2]]).ravel()
            x = (mz[own] + 1.003355 * steps).ravel() * (1 + 1e-6 * rng.normal(drift, 0.8, len(y)))
            y = y * rng.normal(1, 0.05, len(y))
            x = np.r_[x[y > 1000], rng.uniform(100, 1000, 300)]
            y = np.r_[y[y > 1000], 1000 + rng.exponential(500, 300)]
            order = np.argsort(x)
            yield Scan(now, None, x[order], y[order])

    write_mzml(scans(), cycles, path)


def write_sheet(files: list[Path], path: Path) -> Path:
    names = [file.name.split(".")[0] for file in files]
    pd.DataFrame({"sample": names, "file": files}).to_csv(path, index=False)
    return path


def rewrite(source: str, target: str) -> None:
    """As indexed, compressed mzML, which every tool reads."""
    import pyopenms as oms

    run, file = oms.MSExperiment(), oms.MzMLFile()
    (oms.MzXMLFile() if "mzXML" in source else oms.MzMLFile()).load(source, run)
    options = file.getOptions()
    options.setCompression(True)
    file.setOptions(options)
    file.store(target, run)


def configured(algorithm, **values):
    parameters = algorithm.getDefaults()
    for key, value in values.items():
        parameters.setValue(key.replace("__", ":"), value)
    algorithm.setParameters(parameters)
    return algorithm


def openms_features(file: str, target: str, settings: dict) -> None:
    import pyopenms as oms

    run, features = oms.MSExperiment(), oms.FeatureMap()
    oms.MzMLFile().load(file, run)
    tracing = {"mass_error_ppm": settings["ppm"], "noise_threshold_int": settings["noise"]}
    traces = configured(oms.MassTraceDetection(), **tracing).run(run, 0)
    splitting = {"chrom_fwhm": settings["width"], "width_filtering": "off"}
    peaks = configured(oms.ElutionPeakDetection(), **splitting).detectPeaks(traces)
    finding = {"chrom_fwhm": settings["width"], "isotope_filtering_model": "none"}
    configured(oms.FeatureFindingMetabo(), **finding).run(peaks, features)
    measured = oms.FeatureMap()
    for feature in features:
        if feature.getIntensity() > 0:  # the others upset the aligner
            measured.push_back(feature)
    measured.setUniqueIds()
    oms.FeatureXMLFile().store(target, measured)


def openms(files: list[str], output: Path, settings: dict) -> None:
    """Mass traces and features, a run on each core; then alignment and linking."""
    stored = [str(output.with_name(f"{n}.featureXML")) for n in range(len(files))]
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(openms_features, files, stored, [settings] * len(files)))
    import pyopenms as oms

    maps = [oms.FeatureMap() for _ in files]
    for file, features in zip(stored, maps, strict=True):
        oms.FeatureXMLFile().load(file, features)
    aligner = configured(
        oms.MapAlignmentAlgorithmPoseClustering(),
        pairfinder__distance_MZ__max_difference=2 * settings["ppm"],
        pairfinder__distance_MZ__unit="ppm",
    )
    aligner.setReference(maps[0])
    for features in maps[1:]:
        warp = aligner.align(features)
        oms.MapAlignmentTransformer().transformRetentionTimes(features, warp, True)
    limits = {"link__mz_tol": 2 * settings["ppm"], "link__rt_tol": settings["shift"]}
    limits |= {"warp__mz_tol": 2 * settings["ppm"]}
    configured(oms.FeatureGroupingAlgorithmKD(), **limits).group(maps, linked := oms.ConsensusMap())
    rows = [
        {"mz": each.getMZ(), "minutes": each.getRT() / 60}
        | {
            Path(files[part.getMapIndex()]).stem: part.getIntensity()
            for part in each.getFeatureList()
        }
        for each in linked
    ]
    pd.DataFrame(rows).to_csv(output, index=False)


def timed(command: list, scratch: Path) -> tuple[float, float]:
    """Seconds by the clock and of CPU, with all the command's processes."""
    env = os.environ | {"MSLIGHT_CACHE": tempfile.mkdtemp(dir=scratch), "OMP_NUM_THREADS": "1"}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(list(map(str, command)), env=env, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def ours(sheet: Path, output: Path) -> list:
    code = (
        f"mslight.find_features({str(sheet)!r}, jobs={CORES}).to_csv({str(output)!r}, index=False)"
    )
    return [sys.executable, "-c", f"import mslight; {code}"]


def speed(args, scratch: Path) -> None:
    folder = args.folder or scratch / "runs"
    files = [folder / f"run{run}.mzML" for run in range(args.runs[0])]
    for run, file in enumerate(files):
        if not file.exists():
            simulate(scratch / "plain.mzML", run, args.cycles, args.ions // 3)
            folder.mkdir(exist_ok=True)
            subprocess.run(
                [args.peers, __file__, "rewrite", scratch / "plain.mzML", file], check=True
            )
    timed(ours(write_sheet(files[:1], scratch / "one.csv"), scratch / "warm.csv"), scratch)
    sheet = write_sheet(files, scratch / "samples.csv")
    prepare = ["experiment=swath", f"data.samples={sheet}", f"output={scratch}/prepared"]
    commands = {
        "mslight": ours(sheet, scratch / "mslight.csv"),
        "mslight-prepare": [Path(sys.executable).with_name("mslight-prepare"), *prepare],
        "OpenMS": [args.peers, __file__, "openms", scratch / "OpenMS.csv", "ORBITRAP", *files],
        "asari": [Path(args.peers).with_name("asari"), "process", "-i", folder, "-c", CORES]
        + ["-o", scratch / "asari", "--min_peak_height", 10_000],
    }
    print(f"{len(files)} simulated runs of {files[0].stat().st_size / 1e6:.0f} MB")
    first = None
    for name in args.tools:
        wall, cpu = timed(commands[name], scratch)
        first = first or (wall, cpu)
        table = {"asari": "asari*/export/full_Feature_table.tsv", "mslight-prepare": "*/peaks.csv"}
        rows = len(next(scratch.glob(table.get(name, f"{name}.csv"))).read_text().splitlines()) - 1
        print(
            f"  {name:16} wall {wall:6.1f} s ({wall / first[0]:4.1f}x)"
            f"  CPU {cpu:6.1f} s ({cpu / first[1]:4.1f}x)  {rows:,} rows",
            flush=True,
        )


def faah(args, scratch: Path) -> None:
    """Strong features: the largest quarter, or hundred, of those that half the runs have."""
    sheet = pd.read_csv(path := Path(args.words[0]))
    files = [scratch / f"{name}.mzML" for name in sheet["sample"]]
    for source, file in zip(sheet["file"], files, strict=True):
        subprocess.run([args.peers, __file__, "rewrite", path.parent / source, file], check=True)
    folder = args.folder or scratch
    timed([args.peers, __file__, "openms", folder / "OpenMS.csv", "FAAH", *files], scratch)
    timed(ours(path, folder / "mslight.csv"), scratch)
    theirs, found = (pd.read_csv(folder / f"{name}.csv") for name in ("OpenMS", "mslight"))
    agreement(theirs, found, list(sheet["sample"]))


def agreement(theirs: pd.DataFrame, found: pd.DataFrame, runs: list[str]) -> None:
    common = theirs[theirs[runs].notna().mean(axis=1) >= 0.5]
    for count in (len(common) // 4, 100):
        compare(common.loc[common[runs].median(axis=1).nlargest(count).index], found, runs)


def compare(strong: pd.DataFrame, found: pd.DataFrame, runs: list[str]) -> None:
    mz, minutes = (abs(strong[[x]].to_numpy() - found[x].to_numpy()) for x in ("mz", "minutes"))
    distance = np.where((mz < 0.3) & (minutes < 0.5), mz / 0.3 + minutes / 0.5, np.inf)
    matched = np.isfinite(distance.min(axis=1))
    a = np.log(strong[runs].to_numpy()[matched])
    b = np.log1p(found[runs].to_numpy()[distance.argmin(axis=1)[matched]])
    pooled = pd.Series(a.ravel()).corr(pd.Series(b.ravel()))
    plain = pd.Series(np.exp(a).ravel()).corr(pd.Series(np.exp(b).ravel()))
    within = pd.DataFrame(a.T).corrwith(pd.DataFrame(b.T)).median()
    print(
        f"Found {matched.mean():.1%} of {len(strong)} strong features. Areas correlate at "
        f"{plain:.3f}; their logs at {pooled:.3f} over all, "
        f"and at a median of {within:.3f} within a feature."
    )


def resident(process: int) -> int:
    """The bytes that a process and its descendants hold, as Linux gives them."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        listed = [file.read_text() for file in Path(f"/proc/{process}").glob("task/*/children")]
    except OSError:  # it has just ended
        return 0
    return pages * resource.getpagesize() + sum(map(resident, " ".join(listed).split()))


def memory(args, scratch: Path) -> None:
    """The peak of all processes together. The runs are two simulated ones, with other names."""
    folder = args.folder or scratch
    for run in range(2):
        if not (folder / f"large{run}.mzML").exists():
            simulate(folder / f"large{run}.mzML", run, args.cycles, args.ions // 3)
    files = [scratch / f"run{run}.mzML" for run in range(max(args.runs))]
    for run, file in enumerate(files):  # The cache goes by content, so each must differ.
        file.write_bytes((folder / f"large{run % 2}.mzML").read_bytes() + b"\n" * run)
    for count in args.runs:
        command = ours(write_sheet(files[:count], scratch / "samples.csv"), scratch / "peaks.csv")
        with tempfile.TemporaryDirectory(dir=scratch) as cache:
            job, peak = subprocess.Popen(command, env=os.environ | {"MSLIGHT_CACHE": cache}), 0
            while job.poll() is None:
                peak = max(peak, resident(job.pid))
                time.sleep(0.05)
        assert job.returncode == 0
        with open(scratch / "peaks.csv") as table:
            ions = sum(1 for _ in table) - 1
        size = files[0].stat().st_size / 1e6
        print(f"{count} runs of {size:.0f} MB, {ions:,} ions: {peak / 1e9:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["speed", "faah", "memory", "openms", "rewrite"])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--runs", type=int, nargs="+", default=[12])
    parser.add_argument("--cycles", type=int, default=1500)
    parser.add_argument("--ions", type=int, default=45_000)
    parser.add_argument(
        "--tools", nargs="+", default=["mslight", "mslight-prepare", "OpenMS", "asari"]
    )
    parser.add_argument("--folder", type=Path, help="keep the runs here, and reuse them")
    parser.add_argument("--peers", default=sys.executable, help="a Python with OpenMS and asari")
    args = parser.parse_args()
    if args.task == "rewrite":
        return rewrite(*args.words)
    if args.task == "openms":
        output, kind, *files = args.words
        return openms(files, Path(output), {"ORBITRAP": ORBITRAP, "FAAH": FAAH}[kind])
    with tempfile.TemporaryDirectory() as scratch:
        {"speed": speed, "faah": faah, "memory": memory}[args.task](args, Path(scratch))


if __name__ == "__main__":
    main()
