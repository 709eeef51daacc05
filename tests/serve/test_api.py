"""`POST /predict`, as a laboratory's own software uses it."""

import io
import re
import sqlite3
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight.errors import InputError

STORED = Path(__file__).parents[3] / "shared" / "stored" / "format2"


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def assert_as_the_command(client, answer, expected):
    assert answer.status_code == 200, answer.text
    download = client.ask("GET", f"predictions.csv?batch={answer.json()['batch']}")
    expected = pd.read_csv(expected).set_index("sample")
    in_json = pd.DataFrame(answer.json()["calls"]).to_csv(index=False)
    for text in (in_json, download.text.removeprefix("\ufeff")):
        calls = pd.read_csv(io.StringIO(text)).set_index("sample")
        pd.testing.assert_frame_equal(calls.loc[expected.index], expected, rtol=1e-5)


@pytest.mark.parametrize("archive", sorted(STORED.rglob("*.tar.xz")), ids=lambda path: path.name)
def test_page_api_and_command_agree_for_each_method(archive, serve, command, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path / "in", filter="data")
    folder = tmp_path / "in"
    tables = sorted(folder.glob("table*.csv"))
    words = [f"data.table=[{','.join(map(str, tables))}]"] if tables[1:] else []
    words = words or [f"data.table={table}" for table in tables]
    status, said = command(
        "mslight-predict", "model=in/model", "data.samples=in/samples.csv", *words, "output=calls"
    )
    assert status == 0, said

    client = serve(folder / "model")
    others = {"model", "samples.csv", "predictions.csv"}
    files = tables or [file for file in folder.iterdir() if file.name not in others]
    answer = client.predict(*files, samples=folder / "samples.csv")
    assert_as_the_command(client, answer, "calls/predictions.csv")
    served = client.ask("GET", f"report?batch={answer.json()['batch']}").text
    written = Path("calls/report.html").read_text()
    boxes = [re.findall(r'<p class="headline">.*?</p>', page) for page in (served, written)]
    assert boxes[0] and set(boxes[0]) <= set(boxes[1])
    assert {path.name for path in client.output.rglob("*") if path.is_file()} == {"history.sqlite"}


def test_qc_injections_are_used_and_charted(quick, serum, serve, command):
    assert command("mslight-train", *quick("save=logistic", "output=run"))[0] == 0
    assert command("mslight-predict", "model=run/model", *quick()[1:3], "output=calls")[0] == 0
    client = serve("run/model")
    with_sheet = client.predict(serum / "peaks.csv", samples=serum / "samples.csv")
    assert_as_the_command(client, with_sheet, "calls/predictions.csv")
    assert "QC injections: median intensity" in client.history()
    assert (
        "has no QC injection" in client.predict(serum / "peaks.csv").json()["errors"][0]["message"]
    )


def test_without_a_sheet_a_sample_in_any_table_is_called(serve, tmp_path):
    if not (archives := sorted(STORED.glob("several_tables/*.tar.xz"))):
        pytest.skip("../shared/stored is absent")
    with tarfile.open(archives[0]) as packed:
        packed.extractall(tmp_path, filter="data")
    first, second = sorted(tmp_path.glob("table*.csv"))
    ids = pd.read_csv(tmp_path / "samples.csv")["sample"]
    mslight.read_table(first, ids[1:]).to_csv(first, index_label="sample")
    calls = serve(tmp_path / "model").predict(first, second).json()["calls"]
    assert set(ids) <= {call["sample"] for call in calls}


def test_a_bad_file_costs_only_itself(bench, serve):
    model, sheet = bench
    client, good = serve(model), list(sheet["file"][:2])
    before = client.predict(*good).json()["calls"]
    answer = client.predict(
        good[0], ("cut.csv", b"no spectrum"), ("bad.zip", b"PK"), good[1]
    ).json()
    assert answer["calls"][:2] == before
    assert {call["sample"]: call["status"] for call in answer["calls"][2:]} == {
        "bad.zip": "failed",
        "cut.csv": "failed",
    }
    assert all(error["file"] in error["message"] for error in answer["errors"])
    assert str(client.output) not in str(answer)
    assert client.predict(("cut.csv", b"no spectrum")).status_code == 422


def test_a_zip_with_its_sheet_is_called_and_stays_in_its_folder(bench, serve, tmp_path):
    model, sheet = bench
    first, second = (file.read_bytes() for file in sheet["file"][:2])
    rows = "sample;patient;file\na;p;C:\\runs\\day\\a.csv\nb;p;b.csv\n"
    files = {"day/a.csv": first, "../../../b.csv": second, "samples.csv": rows, "._a.csv": "x"}
    answer = serve(model).predict(("monday.zip", zipped(files))).json()
    assert [call["sample"] for call in answer["calls"]] == ["a", "b"]
    assert [patient["patient"] for patient in answer["patients"]] == ["p"]
    assert not list(tmp_path.rglob("b.csv"))


def test_a_sheet_cannot_name_a_file_on_the_server(bench, serve):
    model, sheet = bench
    rows = f"sample,file\nmine,{sheet['file'][0].name}\ntheirs,{sheet['file'][1]}\n"
    answer = serve(model).predict(sheet["file"][0], samples=("s.csv", rows)).json()
    assert [patient["patient"] for patient in answer["patients"]] == ["mine"]
    assert "no one uploaded file" in answer["errors"][0]["message"]


@pytest.mark.parametrize(
    ("uploaded", "called"),
    [
        (["ann/s.csv"], ["ann"]),
        (["cat/s.csv"], []),
        (["s.csv"], []),
        (["bob.zip", "c.zip"], ["bob"]),
    ],
)
def test_a_patient_is_never_called_from_anothers_file(uploaded, called, bench, serve):
    model, sheet = bench
    content, client = sheet["file"][0].read_bytes(), serve(model)
    files = [(n, zipped({"s.csv": content}) if "zip" in n else content) for n in uploaded]
    rows = "sample,patient,file\na,ann,D:/ann/s.csv\nb,bob,D:/bob/s.csv\n"
    answer = client.predict(*files, samples=("sheet.csv", rows)).json()
    assert [patient["patient"] for patient in answer["patients"]] == called
    assert {"a", "b"} <= {call["sample"] for call in answer["calls"]}


def test_a_failed_file_is_its_patients_and_is_deleted_with_them(bench, serve):
    model, sheet = bench
    client, rows = serve(model), "sample,patient,file\na,Zed,Zed_1.csv\nb,Zed,Zed_2.csv\n"
    files = [("Zed_1.csv", sheet["file"][0].read_bytes()), ("Zed_2.csv", b"no spectrum")]
    calls = client.predict(*files, samples=("sheet.csv", rows)).json()["calls"]
    assert (calls[1]["sample"], calls[1]["status"]) == ("b", "failed")
    assert client.ask("POST", "delete", json={"patient": "Zed"}).json() == {"deleted": 2}
    assert b"Zed" not in (client.output / "history.sqlite").read_bytes()


def test_uploads_have_limits(bench, serve):
    client = serve(bench[0], most_bytes=10**6)
    assert client.predict(("big.csv", b"1" * 1_100_000)).status_code == 413
    noise = np.random.default_rng(0).bytes(100_000) + bytes(1_000_000)
    assert client.predict(("big.zip", zipped({"a.csv": noise}))).status_code == 413
    many = zipped({f"{number}": "" for number in range(5001)})
    assert "5,000 files" in client.predict(("many.zip", many)).json()["error"]
    bomb = client.predict(("bomb.zip", zipped({"a.csv": bytes(50_000_000)}))).json()
    assert "200 times its size" in bomb["errors"][0]["message"]


def test_only_health_is_open_and_other_sites_are_refused(bench, serve):
    client = serve(bench[0])
    routes = ["GET ", "POST predict", "GET result", "POST history", "GET report", "POST delete",
              "GET predictions.csv", "POST diagnosis", "GET report?token=letmein"]  # fmt: skip
    for route in routes:
        for given in ("", "Bearer", "Bearer wrong", "Bearer é"):
            answer = client.ask(*route.split(" "), headers={"Authorization": given})
            assert answer.status_code == 401
    assert client.ask("GET", "health", headers={"Authorization": ""}).json() == {"status": "ok"}
    for header in ({"Origin": "http://other.test"}, {"Origin": "null"}, {"Host": "other.test"}):
        assert client.ask("GET", "", headers=header).status_code == 403
    page = client.ask("GET", "")
    assert page.ok and "Set-Cookie" not in page.headers
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_twenty_uploads_at_once_lose_nothing(bench, serve):
    model, sheet = bench
    client, files = serve(model), list(sheet["file"][:20])
    together = client.predict(*files).json()["calls"]
    with ThreadPoolExecutor(20) as pool:
        alone = [answer.json()["calls"][0] for answer in pool.map(client.predict, files)]
    pd.testing.assert_frame_equal(pd.DataFrame(alone), pd.DataFrame(together), rtol=1e-5)
    assert client.history().count('data-action="remove"') == 40


def test_a_true_diagnosis_gives_a_running_validation(bench, serve):
    model, sheet = bench
    client = serve(model)
    calls = client.predict(*sheet["file"][:6]).json()["patients"]
    other = dict(zip(names := sheet["label"].unique(), names[::-1], strict=True))
    truths = [other[calls[0]["predicted"]], *(call["predicted"].upper() for call in calls[1:])]
    for entry, truth in enumerate(truths, 1):
        assert client.ask("POST", "diagnosis", json={"entry": entry, "truth": truth}).ok
    assert "Right: 3 of 4 (95% interval 30% to 95%)" in client.history()
    assert "the model was trained on them: 2" in client.history()
    pages = [client.ask("GET", f"report?entry={entry}").text for entry in (1, 6)]
    assert "In validation" in pages[0] and "was trained on this patient" in pages[1]


def test_a_shift_in_recent_samples_is_told(write_cohort, quick, command, serve, tmp_path):
    logs, labels = np.random.default_rng(0).normal(size=(120, 40)), np.arange(120) % 2
    logs[:, :4] += 2 * labels[:, None]
    data = write_cohort(logs[:60], label=np.where(labels[:60], "case", "control"))
    words = quick(*data, "save=logistic", "output=run")
    assert command("mslight-train", *words)[0] == 0
    write_cohort(logs[60:90], "like")
    write_cohort(logs[90:] + np.tile([1.5, -1.5], 20), "unlike")
    client = serve("run/model")
    assert client.predict(tmp_path / "like_table.csv").ok
    assert "The last 30 samples are like the training ones" in client.history()
    assert client.predict(tmp_path / "unlike_table.csv").ok
    assert "The last 30 samples have shifted" in client.history()


def test_history_survives_a_kill_and_a_patient_is_deleted_wholly(bench, script, serve):
    model, sheet = bench
    process, client = script(model)
    files = [(f"{name}.csv", sheet["file"][0].read_bytes()) for name in ("Zq81x", "Kept7")]
    checksum = client.predict(*files, ("Broken3.csv", b"")).json()["model"]
    client.predict(files[0])
    process.kill()
    assert not re.search("Zq81x|Kept7|Broken3", process.communicate()[0])

    client = serve(model)
    with closing(sqlite3.connect(file := client.output / "history.sqlite")) as db:
        assert db.execute("SELECT model FROM patients").fetchall() == [(checksum,)] * 4
    assert client.ask("POST", "delete", json={"patient": "Zq81x"}).json() == {"deleted": 2}
    left = b"".join(path.read_bytes() for path in client.output.rglob("*") if path.is_file())
    assert b"Zq81x" not in left and b"Kept7" in left

    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade mslight"):
        serve(model)
