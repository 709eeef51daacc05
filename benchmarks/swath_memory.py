"""Peak memory of `experiment=swath` on 2,000 simulated runs of 101 channels.

    python benchmarks/swath_memory.py [KEY=VALUE...]

Runs are read one at a time (rasterize.py measures that), so the cache is replaced by random arrays
of the sizes that it would hold. All that follows is the real recipe, on one split for one epoch.
"""

import json
import os
import resource
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import mslight
from mslight.methods.swath import views as run_views
from mslight.methods.swath.cached import CachedRuns

RUNS = 2000
IMAGES = (101, 512, 512)
PROFILE = (IMAGES[0], *run_views.fit_shape(IMAGES, (256, 2048), run_views.PROFILE_CELLS))
COARSE = (IMAGES[0], *run_views.fit_shape(IMAGES, (32, 256), run_views.COARSE_CELLS))
rng = np.random.default_rng(0)


class RandomRuns(CachedRuns):
    def read(self, encoder, *options):
        self.width = encoder(np.zeros((1, encoder.pixels, encoder.pixels), "f4")).size

    def views(self, row, *names):
        channels = [[1], *([2, "", 404 + 8 * n, 8] for n in range(IMAGES[0] - 1))]
        summary = {"channels": channels, "modes": [""] * len(channels), "time_range": [0, 3600]}
        makers = {
            "summary": lambda: json.dumps(summary | {"notes": [], "size": IMAGES[1:]}),
            "coarse": lambda: rng.random(COARSE, np.float32),
            "profile": lambda: rng.integers(256, size=PROFILE, dtype=np.uint8),
            "top": lambda: np.float32(1e6),
        }
        return {name: makers[name]() for name in names}

    def vectors(self, row):
        return rng.random((IMAGES[0], self.width), np.float32)

    def fix_peaks(self, reference, study, most):
        channel, apex, column = (rng.integers(1, side - 1, most) for side in PROFILE)
        return {
            "peaks": np.stack([channel, column, apex - 1, apex, apex + 1], axis=1),
            "shifts": np.zeros((RUNS, PROFILE[1])),
            "areas": rng.standard_exponential((RUNS, most), np.float32),
            **self.views(0, "profile", "top"),
        }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MSLIGHT_CACHE"] = scratch
        names = [f"run_{n}" for n in range(RUNS)]
        for name in names:
            Path(scratch, name).write_text(name)
        sheet = dict.fromkeys(["sample", "patient", "file"], names)
        pd.DataFrame(sheet | {"label": np.resize(["a", "b"], RUNS)}).to_csv(
            f"{scratch}/samples.csv", index=False
        )
        words = ["experiment=swath", "cv=holdout", "cv.test_size=0.2", "trainer.max_epochs=1"]
        words += ["data.mz_range=[0,2000]", "model.pretrained=false"]
        words += [f"data.samples={scratch}/samples.csv", f"output={scratch}/run", *sys.argv[1:]]
        with mock.patch("mslight.methods.swath.measure.CachedRuns", RandomRuns):
            mslight.train(words)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
