"""The figures of docs/gel.md: spot detection, alignment, speed and planted spots.

python benchmarks/gels.py ../shared/data/gels
"""

import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage.feature import blob_log
from skimage.registration import optical_flow_ilk

import mslight
from mslight import align_gel, find_spots, read_gel
from mslight.methods.gel.simulate import draw_gel, restain, warp

WHOLE = (
    "plasma_silver.tif",
    "plasma_colour.png",
    "plasma_palette.tiff",
    "leukaemia_bright_spots.png",
)


def f1(found, truth):
    near = cdist(found, truth) <= 4
    return 2 * near[linear_sum_assignment(near, maximize=True)].sum() / sum(near.shape)


def detection(folder):
    for crop in ("crop_a", "crop_b"):
        spots = find_spots(read_gel(folder / f"{crop}.tif"))[["x", "y"]]
        print(f"{crop}: F1 {f1(spots, pd.read_csv(folder / f'{crop}_spots.csv')):.3f}")


def changed(image, rng):
    """Warped by up to 30 pixels, restained, with 20 spots removed and 40 added."""
    image, (y, x) = image / image.max(), np.indices(image.shape)
    floor = np.median(image)
    for spot in find_spots(image).nlargest(200, "volume").sample(20, random_state=rng).itertuples():
        image -= (image - floor) * np.exp(
            -((np.hypot(x - spot.x, y - spot.y) ** 2 / spot.area) ** 2)
        )
    added = draw_gel(rng, max(image.shape), 40)[0][: image.shape[0], : image.shape[1]]
    warped, source = warp(image + added, rng, 30)
    return restain(warped, rng, noise=0.02), source


def alignment(folder, rng):
    for name in WHOLE:
        reference, errors = read_gel(folder / name), []
        for _ in range(3):
            image, source = changed(reference, rng)
            x, y = (rng.uniform(0.05, 0.95, (500, 2)) * image.shape[::-1]).astype(int).T
            placed = align_gel(image, reference).to_reference(np.c_[x, y])
            errors.append(np.hypot(*(placed - source[::-1, y, x].T).T))
        median, high = np.quantile(errors, [0.5, 0.9])
        print(f"{name}: median error {median:.2f} px, 90th percentile {high:.2f} px")


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def speed(folder, rng):
    reference = ndimage.zoom(read_gel(folder / WHOLE[0]) / 255, 2000 / 579)
    image = restain(warp(reference, rng, 30)[0], rng).astype(np.float32)
    for name, ours, peer in [
        (
            "find_spots, blob_log",
            lambda: find_spots(image),
            lambda: blob_log(image, 4, 16, 5, 0.01),
        ),
        (
            "align_gel, optical_flow_ilk",
            lambda: align_gel(image, reference).image,
            lambda: optical_flow_ilk(reference, image),
        ),
    ]:
        seconds = timed(ours)
        print(
            f"4 megapixels, {name}: {seconds:.1f} s, {timed(peer) / seconds:.1f}x the peer's speed"
        )


def planted(folder):
    with tempfile.TemporaryDirectory() as output, redirect_stdout(sys.stderr):
        words = ["experiment=gel", "demo=true", f"simulation.template={folder / WHOLE[0]}"]
        metrics = mslight.train([*words, "baselines=[]", f"output={output}"]).metrics
        reference = next(n for n in metrics["notes"] if "reference" in n).split()[-1].rstrip(".")
        truth = pd.read_csv(Path(output, "simulated/truth.csv")).set_index("sample").loc[reference]
        near = (
            cdist(truth[["x", "y"]], pd.read_csv(Path(output, "importance.csv"))[["x", "y"]]) <= 4
        )
    print(
        f"20 simulated scans: AUC {metrics['models']['network']['auc']['value']:.2f}; planted "
        f"spots in the top 10: {near[:, :10].any(1).sum()}, top 20: {near[:, :20].any(1).sum()}"
    )


if __name__ == "__main__":
    gels, generator = Path(sys.argv[1]), np.random.default_rng(0)
    detection(gels)
    alignment(gels, generator)
    speed(gels, generator)
    planted(gels)
