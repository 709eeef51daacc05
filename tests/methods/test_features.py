"""Ions at full resolution, against what was planted in small simulated runs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

import mslight
from mslight import InputError
from mslight.datamodules.barcode import BarcodeDataModule
from mslight.datamodules.swath import SwathDataModule
from mslight.io.runs.converted import TunedRun
from mslight.methods.base import Context
from mslight.methods.swath.simulate import Scan, write_mzml

COMPOUNDS, RUNS, SODIUM = 60, 10, 21.981944
TIMES = np.arange(0, 400, 2.5)


class Cohort:
    """Compounds with three isotopes each; every third singly charged one has a sodium adduct."""

    def __init__(self, folder, spectrum=None, ppm=2, drift=15, infused=False, highest_charge=3):
        rng = self.rng = np.random.default_rng(0)
        self.folder, self.spectrum, self.ppm, self.infused = folder, spectrum, ppm, infused
        self.mz = rng.permutation(300 + 9.1 * np.arange(COMPOUNDS) + rng.random(COMPOUNDS))
        self.charge = 1 + np.arange(COMPOUNDS) % highest_charge
        self.apex = np.full(COMPOUNDS, 150) if infused else rng.uniform(70, 330, COMPOUNDS)
        self.amounts = rng.lognormal(9, 0.7, COMPOUNDS) * rng.lognormal(0, 0.6, (RUNS, COMPOUNDS))
        for run, share in enumerate(rng.permutation(np.linspace(-1, 1, RUNS))):
            self.write(run, drift * share, 0 if infused else 25 * share)
        self.sheet = self.listing(range(RUNS))

    def write(self, run, drift, late, times=TIMES):
        rng, steps = self.rng, np.arange(3)[:, None]
        adduct = np.arange(COMPOUNDS) % 9 == 0
        mz = np.r_[(self.mz + steps * 1.003355 / self.charge).ravel(), self.mz[adduct] + SODIUM]
        share = np.r_[
            poisson.pmf(steps, self.mz * self.charge / 1800).ravel(), 0.3 * adduct[adduct]
        ]
        owner = np.r_[np.tile(np.arange(COMPOUNDS), 3), np.flatnonzero(adduct)]
        apex, scans = (self.apex + late * self.apex / 200)[owner], []
        for time in times:
            height = self.amounts[run, owner] * share * np.exp(-0.5 * ((time - apex) / 5) ** 2)
            error = drift * mz / 600 + self.ppm * rng.normal(size=len(mz))
            seen = np.r_[(mz * (1 + 1e-6 * error))[height > 5], rng.uniform(200, 1000, 30)]
            peaks = seen, np.r_[height[height > 5], rng.exponential(20, 30)]
            scans.append(Scan(time, None, *(self.spectrum(*peaks) if self.spectrum else peaks)))
        write_mzml(scans, len(scans), self.folder / f"run{run}.mzML")

    def listing(self, runs, name="samples.csv"):
        names = [f"run{run}" for run in runs]
        sheet = {"sample": names, "patient": names, "label": np.resize(["a", "b"], len(names))}
        files = [f"{name}.mzML" for name in names]
        pd.DataFrame(sheet | {"file": files}).to_csv(self.folder / name, index=False)
        return self.folder / name

    def measure(self, sheet=None, axes=None, **options):
        data = SwathDataModule(sheet or self.sheet, size=16, mz_range=(200, 1000), **options)
        return data.read(Context("prepare", axes=axes)).measured

    def columns(self, measured):
        """The feature that is nearest to each compound."""
        return abs(measured.features["mz"].to_numpy() - self.mz[:, None]).argmin(axis=1)

    def agreement(self, measured):
        areas = np.log(measured.table[:, self.columns(measured)] + 1)
        return pd.DataFrame(areas).corrwith(pd.DataFrame(np.log(self.amounts)))


def as_profile(step):
    def spectrum(mz, heights):
        points = np.round(mz / step)[:, None] + np.arange(-5, 6)
        shape = np.exp(-0.5 * ((points - mz[:, None] / step) / 1.5) ** 2) * heights[:, None]
        points, at = np.unique(points.ravel(), return_inverse=True)
        return points * step, np.bincount(at, shape.ravel())

    return spectrum


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return Cohort(tmp_path_factory.mktemp("ions"))


@pytest.fixture(scope="module")
def measured(cohort):
    return cohort.measure()


def test_each_compound_is_one_feature_at_its_monoisotopic_mass_and_charge(cohort, measured):
    found = measured.features.iloc[cohort.columns(measured)]
    assert len(measured.features) == COMPOUNDS  # no noise, isotope or adduct stands alone
    assert abs(found["mz"] / cohort.mz - 1).max() < 2e-6
    assert abs(found["minutes"] * 60 - cohort.apex).max() < 2
    assert list(found["charge"]) == list(cohort.charge)
    assert list(found["ions"]) == list(3 + (np.arange(COMPOUNDS) % 9 == 0))
    assert cohort.agreement(measured).min() > 0.99


def test_an_area_is_the_integral_of_the_peak(cohort, measured):
    first = measured.areas.ions[:, measured.ions.leaders[cohort.columns(measured)]]
    expected = cohort.amounts * np.exp(-cohort.mz * cohort.charge / 1800) * 5 * np.sqrt(2 * np.pi)
    assert np.median(first / expected) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("options", "within"),
    [
        ({"spectrum": as_profile(0.004)}, 0.003),
        ({"spectrum": as_profile(0.08), "ppm": 80, "drift": 150, "highest_charge": 1}, 0.05),
        ({"spectrum": lambda mz, y: (mz.round(1), y), "ppm": 60, "highest_charge": 1}, 0.06),
        ({"infused": True}, 0.002),
    ],
    ids=["profile", "unit_profile", "unit_centroid", "infusion"],
)
def test_the_kind_of_run_is_judged_from_the_data(tmp_path, options, within):
    cohort = Cohort(tmp_path, **options)
    measured = cohort.measure()
    found = measured.features.iloc[cohort.columns(measured)]
    assert (abs(found["mz"] - cohort.mz) < within).mean() > 0.95
    assert (found["charge"].fillna(0) == cohort.charge).mean() > 0.9
    assert cohort.agreement(measured).quantile(0.1) > 0.97
    assert len(measured.features) < 1.3 * COMPOUNDS
    assert found["minutes"].isna().all() == cohort.infused


def test_without_alignment_the_areas_are_worse(cohort):
    assert cohort.agreement(cohort.measure(align=False)).quantile(0.1) < 0.9


def test_a_new_run_is_measured_alone_as_it_was_in_the_cohort(cohort, measured):
    alone = cohort.measure(cohort.listing([3], "alone.csv"), measured.axes)
    np.testing.assert_array_equal(alone.table[0], measured.table[3])


def test_what_elutes_after_a_run_stopped_is_missing_and_not_zero(cohort, measured):
    cohort.amounts = np.r_[cohort.amounts, cohort.amounts[:1]]
    cohort.write(RUNS, 30, 0, TIMES[TIMES < 200])
    cohort.amounts = cohort.amounts[:RUNS]
    cut = cohort.measure(cohort.listing([RUNS], "cut.csv"), measured.axes)
    ratio = (cut.table / measured.table[0])[0, cohort.columns(measured)]
    assert np.isnan(ratio[cohort.apex > 220]).all()
    np.testing.assert_allclose(ratio[cohort.apex < 180], 1, atol=0.2)


def test_a_run_is_decoded_once_for_images_and_ions(cohort, tmp_path, monkeypatch):
    monkeypatch.setenv("MSLIGHT_CACHE", str(tmp_path))
    decoded, real = [], TunedRun.batches
    monkeypatch.setattr(TunedRun, "batches", lambda *a: decoded.append(a[0].path) or real(*a))
    cohort.measure()
    assert sorted(decoded) == sorted(cohort.folder / f"run{run}.mzML" for run in range(RUNS))


def test_runs_of_noise_alone_have_no_peaks_but_still_have_images(tmp_path, fitted):
    rng = np.random.default_rng(0)
    scans = [Scan(time, None, rng.uniform(200, 1000, 5), np.ones(5)) for time in range(20)]
    write_mzml(scans, len(scans), tmp_path / "run.mzML")
    (tmp_path / "s.csv").write_text("sample,file\na,run.mzML\n")
    with pytest.raises(InputError, match="no peaks"):
        mslight.find_features(tmp_path / "s.csv")
    data = fitted(SwathDataModule(tmp_path / "s.csv", size=16), "prepare")
    assert data.cohort.measured.table.shape == (1, 16)
    assert "Columns of the images stand in" in data.cohort.measured.notes[-1]


def test_prepare_writes_a_table_that_is_read_back(cohort, measured, fitted, tmp_path):
    data = BarcodeDataModule(cohort.sheet)
    fitted(data, "prepare").presentation.export(tmp_path, np.arange(RUNS))
    table = mslight.read_table(tmp_path / "peaks.csv", list(measured.sheet.text("sample")))
    np.testing.assert_allclose(table, measured.areas.ions, rtol=0.02)
    found = mslight.find_features(cohort.sheet)
    assert list(found["feature"]) == list(table) and found["group"].nunique() == COMPOUNDS


def test_barcodes_start_from_raw_runs(cohort, tmp_path):
    words = ["experiment=barcode", f"data.samples={cohort.sheet}", f"output={tmp_path}"]
    words += ["model.backbone=test_resnet", "model.pretrained=false", "model.size=16"]
    run = mslight.train(
        [*words, "model.grid=2", "cv=holdout", "trainer.max_epochs=1", "baselines=[]"]
    )
    assert len(pd.read_csv(tmp_path / "importance.csv").dropna(subset="charge")) == COMPOUNDS
    assert (tmp_path / "figures/chromatograms.png").exists()
    model = mslight.load_model(run.output)
    together, alone = model.predict(cohort.sheet), model.predict(cohort.listing([3], "alone.csv"))
    assert alone["p_a"][0] == pytest.approx(together["p_a"][3], abs=1e-5)
    assert together["p_a"].std() > 0


def test_the_substrates_of_faah_are_named_by_their_monoisotopic_ions(shared):
    runs = SwathDataModule(shared / "cohorts/faah_mice/samples.csv", size=16)
    measured = runs.read(Context("prepare")).measured
    knockout, found = measured.sheet.text("label") == "knockout", measured.features
    for mz, minutes in ((326.31, 57.0), (328.32, 60.5)):
        near = (abs(found["mz"] - mz) < 0.3) & (abs(found["minutes"] - minutes) < 0.3)
        (column,) = np.flatnonzero(near)
        assert found["charge"][column] == 1
        assert measured.table[knockout, column].min() > measured.table[~knockout, column].max()
