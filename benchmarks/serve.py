"""One sample, by the command and by the server. docs/serve.md has the figures. Needs Linux.

python benchmarks/serve.py [CHECKOUT]   # of another release, whose command is timed in turn
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import requests

BIN = Path(sys.executable).parent
RUNS, CALLS = 5, 1000
SHORT = ["demo=true", "baselines=[]", "cv=holdout"]


def run(name, words, checkout=None):
    """Seconds by the clock, and peak megabytes."""
    start, path = time.perf_counter(), {"PYTHONPATH": checkout} if checkout else {}
    process = subprocess.Popen(
        [BIN / name, *words], env=os.environ | path, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def one_sample(experiment, folder):
    """Its file and its sheet; and the command's words for them."""
    sheet = pd.read_csv(folder / "samples.csv", dtype=str).dropna(subset="label")[:1]
    sheet.filter(["sample", "file"]).to_csv(one := folder / "one.csv", index=False)
    if experiment == "spectra":
        return folder / sheet["file"].item(), one, [f"data.samples={one}"]
    return folder / "peaks.csv", one, [f"data.samples={one}", f"data.table={folder / 'peaks.csv'}"]


def megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1000


def served(model, output, file, sheet, calls):
    words = [f"model={model}", f"output={output}", "port=0"]
    with subprocess.Popen(
        [BIN / "mslight-serve", *words], stdout=subprocess.PIPE, text=True
    ) as process:
        url, token = process.stdout.readline().split()[1].split("?token=")
        parts = {"files": (file.name, file.read_bytes()), "samples": ("s.csv", sheet.read_bytes())}

        def call(_=None):
            start, headers = time.perf_counter(), {"Authorization": f"Bearer {token}"}
            answer = requests.post(f"{url}predict", files=parts, headers=headers).json()
            return time.perf_counter() - start, answer

        try:
            with ThreadPoolExecutor(20) as pool:
                answers = [answer for _, answer in pool.map(call, range(20))]
            same = sum(answer["calls"] == answers[0]["calls"] for answer in answers)
            print(f"  20 at once: {same} alike, {len({a['batch'] for a in answers})} logged")
            before = megabytes(process)
            seconds = np.median([call()[0] for _ in range(calls)])
            print(f"  memory over {calls} calls: {before:.0f} to {megabytes(process):.0f} MB")
            return seconds
        finally:
            process.kill()


def compare(experiment, folder, other):
    checkouts = {"this": None} | ({"other": other} if other else {})
    words, found = {}, {name: [] for name in checkouts}
    for name, checkout in checkouts.items():  # each predicts with a model of its own
        without_qc = ["data.qc_ratio=false"] * (experiment == "table")
        training = [f"experiment={experiment}", *SHORT, *without_qc, f"output={folder / name}"]
        run("mslight-train", training, checkout)
        *files, data = one_sample(experiment, folder / name / "simulated")
        words[name] = [f"model={folder / name / 'model'}", *data]
    for number in range(RUNS):
        for name, checkout in checkouts.items():
            output = f"output={folder / f'{name}{number}'}"
            found[name].append(run("mslight-predict", [*words[name], output], checkout))
    print(experiment)
    for name, runs in found.items():
        print("  command, {}: {:.2f} s, {:.0f} MB".format(name, *np.median(runs, axis=0)))
    seconds = served(folder / "this/model", folder / "served", *files, CALLS)
    print(f"  served: {seconds:.3f} s, {np.median(found['this'], axis=0)[0] / seconds:.0f}x sooner")


if __name__ == "__main__":
    for experiment in ("table", "spectra"):
        with tempfile.TemporaryDirectory() as folder:
            compare(experiment, Path(folder), sys.argv[1] if sys.argv[1:] else None)
