"""Whole sections, from imzML files to maps, against the simulation's planted truth."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import torch
from PIL import Image
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import mslight
from mslight import InputError
from mslight.datamodules.tissue import TissueDataModule
from mslight.datamodules.tma import TMADataModule
from mslight.io.regions import Region, outline, read_regions, write_geojson
from mslight.methods.base import Context
from mslight.methods.imaging.simulate import write_slide
from mslight.methods.tissue.simulate import LESION, simulate_tissue
from mslight.models.attention import AttentionNet
from mslight.models.lesions import Bag, find_marker

SMALL = {"pixels": 300, "n_peaks": 24, "effect": 0.7}
QUICK = ["experiment=tissue", "cv=holdout", "trainer.max_epochs=2", "baselines=[logistic]"]


@pytest.fixture(scope="module", autouse=True)
def one_process():
    """Starting workers takes longer than reading these slides."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sections")
    simulate_tissue(folder, patients=20, per_slide=2, **SMALL)
    return folder


@pytest.fixture(scope="module")
def run(study):
    data = [f"data.{name}={study}/{name}.csv" for name in ("samples", "peaks")]
    return mslight.train([*QUICK, *data, f"output={study}/run"])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """One section with a lesion, as `slide.imzML` and `truth.png`, with the peaks of `study`."""
    folder = tmp_path_factory.mktemp("one")
    simulate_tissue(folder, patients=1, **SMALL)
    for old, new in (("slide1.imzML", "slide.imzML"), ("slide1.ibd", "slide.ibd")):
        (folder / old).rename(folder / new)
    (folder / "simulated_001_truth.png").rename(folder / "truth.png")
    return folder


@pytest.fixture
def one(original, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path


def image(path):
    return np.array(Image.open(path))


def spectra(folder):
    mz = pd.read_csv(folder / "peaks.csv")["mz"].to_numpy()
    return mz, mslight.read_slide(folder / "slide.imzML", mz, 0.4, None).cube


def rewrite(path, mz, cube, mask=None, size=50, origin=(1, 1)):
    mask = np.ones(cube.shape[:2], bool) if mask is None else mask
    write_slide(Path(path), np.argwhere(mask)[:, ::-1] + origin, mz, cube[mask], size)


def measure(folder, rows=None, kind=TissueDataModule, **settings):
    rows = [{"sample": "a", "file": "slide.imzML"} | row for row in rows or [{}]]
    pd.DataFrame(rows).to_csv(folder / "sheet.csv", index=False)
    data = kind(folder / "sheet.csv", peaks=folder / "peaks.csv", **settings)
    return data.read(Context("prepare")).measured


def on_slide(section, region=""):
    mask = np.zeros_like(section.scan.tissue)
    mask[section.box] = section.regions[region]
    return mask


def draw(path, **outlines):
    regions = [Region(label, label, shape) for label, shape in outlines.items()]
    write_geojson(regions, dict.fromkeys(outlines, [0, 0, 0]), path)


def with_truth(pixels, study):
    masks = {name: image(study / f"{name}_truth.png") for name in set(pixels["sample"])}
    places = pixels[["sample", "x", "y"]].to_numpy()
    return pixels.assign(truth=[masks[name][y - 1, x - 1] for name, x, y in places])


def test_one_label_per_section_finds_the_lesion_in_held_out_patients(run, study):
    pixels = with_truth(pd.read_csv(run.output / "pixels.csv.gz"), study)
    assert set(pixels["sample"]) == set(run.splits.query("part == 'test'")["sample"])
    assert (pixels["truth"] > 0).mean() > 0.98  # its own tissue, not its neighbour's or matrix
    assert roc_auc_score(pixels["truth"] == LESION, pixels["p_tumour"]) > 0.95
    assert run.metrics["models"]["network"]["auc"]["value"] == 1
    planted = pd.read_csv(study / "truth.csv")["feature"]
    assert pd.read_csv(run.output / "importance.csv")["feature"][:5].isin(planted).all()


def test_the_table_the_shares_and_the_outlines_agree(run):
    pixels = pd.read_csv(run.output / "pixels.csv.gz")
    shares = pd.read_csv(run.output / "shares.csv", index_col="sample")
    name = shares["share_tumour"].idxmax()
    own = pixels[pixels["sample"] == name]
    called = own["predicted"] == "tumour"
    assert 0.04 < called.mean() == pytest.approx(shares["share_tumour"][name], abs=1e-4)
    regions = {r.label: r for r in read_regions(run.output / f"maps/{name}.geojson", {})}
    assert np.array_equal(regions["tumour"].holds(own["x"] - 0.5, own["y"] - 0.5), called)
    assert image(run.output / f"maps/{name}.png").std() > 0


def test_new_sections_are_mapped_alone_and_strange_pixels_are_not_called(run, one, command):
    mz, cube = spectra(one)
    rewrite("fine.imzML", mz, cube.repeat(2, 0).repeat(2, 1), size=25, origin=(101, 51))
    cube[12:16, 12:16, -4:] *= 200
    rewrite("odd.imzML", mz, cube)
    Path("new.csv").write_text("sample,file\n../a,slide.imzML\n=odd,odd.imzML\nfine,fine.imzML\n")
    status, said = command(
        "mslight-predict", f"model={run.output}", "data.samples=new.csv", "output=o"
    )
    assert status == 0 and "averaged to 50 x 50 µm (1): fine" in said
    assert {f.name for f in Path("o/maps").glob("*.png")} == {"_._a.png", "_odd.png", "fine.png"}
    pixels = dict(iter(pd.read_csv("o/pixels.csv.gz").groupby("sample")))
    odd, fine = pixels["'=odd"], pixels["fine"]
    strange = odd["x"].between(13, 16) & odd["y"].between(13, 16)
    assert odd["predicted"][strange].isna().all() and odd["unlike_training"][~strange].mean() < 0.02
    sick = image("truth.png")[(fine["y"] - 51) // 2, (fine["x"] - 101) // 2] == LESION
    assert roc_auc_score(sick, fine["p_tumour"]) > 0.95
    Path("alone.csv").write_text("file\nslide.imzML\n")
    alone = mslight.load_model(run.output).predict("alone.csv")["p_tumour"][0]
    assert alone == pytest.approx(pd.read_csv("o/predictions.csv")["p_tumour"][0], abs=1e-5)


@pytest.mark.parametrize("size", [75, 100])
def test_a_model_refuses_pixels_that_it_cannot_bin(run, one, size):
    rewrite(one / "other.imzML", *spectra(one), size=size)
    (one / "new.csv").write_text("file\nother.imzML\n")
    with pytest.raises(InputError, match=f"pixels of {size} x {size} µm, and the study of 50 x 50"):
        mslight.load_model(run.output).predict(one / "new.csv")


def test_labelled_regions_are_scored_by_region_and_by_pixel(study, tmp_path):
    sheet = pd.read_csv(study / "samples.csv")
    sheet = sheet.assign(regions=sheet["sample"] + ".geojson").drop(columns=["label", "x", "y"])
    sheet.to_csv(study / "regions.csv", index=False)
    data = [f"data.samples={study}/regions.csv", f"data.peaks={study}/peaks.csv"]
    run = mslight.train([*QUICK, *data, f"output={tmp_path}"])
    assert len(run.splits) == 30 and run.splits.groupby("patient")["part"].nunique().max() == 1
    pixels = with_truth(pd.read_csv(tmp_path / "pixels.csv.gz"), study).query("truth > 0")
    expected = roc_auc_score(pixels["truth"] == LESION, pixels["p_tumour"])
    auc = run.metrics["per_pixel"]["auc"]
    assert 0.95 < auc["value"] == pytest.approx(expected, abs=1e-3)
    assert auc["low"] < 0.85  # six patients, however many pixels

    # Whole sections, of whose tissue a lesion is a tenth.
    calls = mslight.load_model(tmp_path).predict(study / "samples.csv")
    truth = pd.read_csv(study / "samples.csv")["label"]
    assert (calls["predicted"] == truth).mean() >= 0.9


def test_a_section_that_is_all_lesion_is_not_called_normal(run, tmp_path):
    simulate_tissue(tmp_path, patients=20, lesion=1, **SMALL)
    calls = mslight.load_model(run.output).predict(tmp_path / "samples.csv")
    lesions = pd.read_csv(tmp_path / "samples.csv")["label"] == "tumour"
    assert not (calls["predicted"][lesions] == "normal").any()
    assert (calls["predicted"][~lesions] == "normal").mean() >= 0.8


def test_regions_from_masks_and_from_another_image_land_on_the_same_pixels(one):
    truth = image(one / "truth.png")
    scan = np.rot90(truth).repeat(10, 0).repeat(10, 1)  # as a scanner saw it
    Image.fromarray(scan).save(one / "scan.png")
    draw(one / "scan.geojson", tumour=outline(scan == LESION))
    corners = [(10 * y - 5, len(scan) - 10 * x + 5, x, y) for x, y in [(1, 1), (20, 2), (3, 25)]]
    pd.DataFrame(corners, columns=["image_x", "image_y", "x", "y"]).to_csv(
        one / "l.csv", index=False
    )
    for row in (
        {"regions": "truth.png"},
        {"regions": "scan.png", "Landmarks": "l.csv"},
        {"regions": "scan.geojson", "Landmarks": "l.csv"},
    ):
        found = measure(one, [row], mask_classes={1: "normal", 2: "tumour"}, outside="rest")
        name = found.sheet.frame.set_index("label")["_region"]["tumour"]
        section = found.sections["a"]
        assert np.array_equal(on_slide(section, name), (truth == LESION) & on_slide(section))
        assert not (on_slide(section, "outside") & (truth == LESION)).any()


@pytest.mark.parametrize(
    "outlines, fault",
    [
        ({"far": (200, 200, 220, 220)}, "region 1 far lies off the slide"),
        ({"half": (15, 15, 90, 90)}, "region 1 half lies off the slide"),
        ({"bare": (0, 0, 3, 3)}, "region 1 bare lies off the tissue"),
        ({"a": (8, 8, 16, 16), "b": (12, 12, 20, 20)}, "regions 1 a and 2 b overlap in 16 pixels"),
    ],
)
def test_misplaced_regions_are_refused_by_name(one, outlines, fault):
    draw(one / "r.geojson", **{name: shapely.box(*box) for name, box in outlines.items()})
    with pytest.raises(InputError, match=f"r.geojson: {fault}"):
        measure(one, [{"regions": "r.geojson"}])


def test_a_sliver_goes_to_neither_region_and_an_unused_class_may_overlap(one):
    boxes = {"a": (9, 9, 15, 15), "b": (14, 14, 20, 20), "all": (5, 5, 25, 25)}
    draw(one / "r.geojson", **{name: shapely.box(*box) for name, box in boxes.items()})
    regions = measure(one, [{"regions": "r.geojson"}], classes=["a", "b"]).sections["a"].regions
    assert regions["1 a"].sum() == regions["2 b"].sum() == 35


def test_a_mask_of_the_wrong_size_is_refused_by_name(one):
    Image.fromarray(image(one / "truth.png")[:-1]).save(one / "short.png")
    with pytest.raises(
        InputError, match="short.png is the wrong size.*29 x 28 pixels, not 29 x 29"
    ):
        measure(one, [{"regions": "short.png"}])


@pytest.mark.parametrize("points", [({}, {}), ({"x": 14, "y": 14}, {"x": 15, "y": 15})])
def test_sections_on_one_slide_are_never_guessed(one, points):
    mz, cube = spectra(one)
    rewrite(one / "slide.imzML", mz, np.hstack([cube, cube]))
    with pytest.raises(InputError, match=r"found at \(1\d, 1\d\), \(4\d, 1\d\)|one piece"):
        measure(one, [points[0], {"sample": "b"} | points[1]])


@pytest.mark.parametrize("measured", ["all", "tissue", "crop"])
def test_a_lesion_is_not_taken_for_the_only_tissue_and_tma_says_to_use_tissue(one, measured):
    (mz, cube), truth = spectra(one), image(one / "truth.png")
    cube[12:17, 12:17, -4:] *= 4
    crop = np.pad(np.ones((11, 11), bool), 9)
    mask = {"all": truth >= 0, "tissue": truth > 0, "crop": crop}[measured]
    cube, mask, truth = (each.repeat(2, 0).repeat(2, 1) for each in (cube, mask, truth))
    rewrite(one / "slide.imzML", mz, cube, mask)
    found = measure(one).sections["a"].tissue.sum()
    assert found == pytest.approx((truth[mask] > 0).sum(), rel=0.02)
    with pytest.raises(InputError, match="Use experiment=tissue"):
        measure(one, kind=TMADataModule)


def test_prepare_segments_without_labels_and_says_which_windows_overlap(one, command):
    (mz, cube), truth = spectra(one), image("truth.png")
    cube[:, :14, -5:] *= 8
    rewrite("slide.imzML", mz, cube, truth > 0)
    Path("sheet.csv").write_text("file\nslide.imzML\n")
    pd.DataFrame({"mz": [*mz, mz[0] + 0.15]}).to_csv("peaks.csv", index=False)
    words = ["data.samples=sheet.csv", "data.peaks=peaks.csv", "data.segments=2", "output=o"]
    status, said = command("mslight-prepare", "experiment=tissue", *words)
    assert status == 0 and "windows overlap" in said
    y, x = np.nonzero(truth)
    found = image("o/segments/masks/slide.png")[y - y.min(), x - x.min()]
    assert adjusted_rand_score(x < 14, found) > 0.85
    leading = pd.read_csv("o/segments.csv", index_col="segment")["leading_ions"][found[x.argmin()]]
    assert set(leading.split("; ")) == {f"m/z {value:.4f}" for value in mz[-5:]}


@pytest.mark.parametrize("kind", ["tissue", "tma"])
def test_a_real_section(shared, command, kind):
    Path("sheet.csv").write_text(f"file\n{shared}/imzml/tissue_crop.imzML\n")
    status, said = command(
        "mslight-prepare", f"experiment={kind}", "data.samples=sheet.csv", "output=o"
    )
    if kind == "tma":
        assert status == 2 and "experiment=tissue" in said
    else:
        assert pd.read_csv("o/segments.csv")["pixels"].sum() == 441


@pytest.mark.parametrize("by_region", [False, True])
def test_padding_changes_no_call(by_region):
    torch.manual_seed(0)
    model = AttentionNet(n_classes=3, input_shape=(6, 5, 4), by_region=by_region)
    model.network.centred[::2] = 1
    images = torch.randn(2, 6, 5, 4)
    images[:, 0, :, -1] = 0
    padded = torch.nn.functional.pad(images, (0, 0, 0, 9, 0, 3))
    own = {"median": torch.randn(2, 3)}
    assert torch.allclose(model(images, **own), model(padded, **own), atol=1e-6)


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_marker_points_at_the_lesion_whether_that_is_the_lesser_part_or_the_greater(share):
    for seed in range(8):
        rng, sick = np.random.default_rng(seed), np.arange(24) % 2 == 0
        sections = rng.normal(size=(24, 200, 12)) + rng.normal(size=(24, 1, 12))
        sections[sick, : round(200 * share), :4] += 3
        bags = [Bag.of(np.median(each, axis=0), each) for each in sections]
        direction = find_marker(bags, sick, attends=True).direction
        assert direction[:4].sum() / 2 / np.linalg.norm(direction) > 0.8
