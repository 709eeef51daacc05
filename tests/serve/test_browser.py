"""The page in a real browser, as a technician uses it."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

HOSTILE = "<img src=x onerror=document.title='run'>"
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_context(viewport={"width": 360, "height": 740}).new_page()
        browser.close()


def test_a_technician_calls_a_folder_by_keyboard_on_a_phone(page, bench, serve, tmp_path):
    model, sheet = bench
    client, asked, faults = serve(model), [], []
    (folder := tmp_path / "monday").mkdir()
    for file in sheet["file"][:2]:
        shutil.copy(file, folder)
    (folder / "notes.csv").write_text("not a spectrum")
    page.context.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda fault: faults.append(fault))

    page.goto(client.url)
    page.keyboard.type(client.token)
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text("There is no entry")
    assert client.token not in page.url
    page.get_by_label("A folder").set_input_files(folder)
    page.get_by_label("Sample sheet").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Done.")
    expect(page.locator("#result tr", has_text="notes.csv")).to_contain_text("failed")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.keyboard.press("Tab")
    with page.expect_popup() as opened:
        page.keyboard.press("Enter")
    expect(opened.value.locator("body")).to_contain_text("For research use")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the calls").click()
    calls = pd.read_csv(download.value.path()).set_index("sample").filter(like="p_").dropna()
    by_api = pd.DataFrame(client.predict(*sheet["file"][:2]).json()["calls"]).set_index("sample")
    pd.testing.assert_frame_equal(calls.sort_index(), by_api.filter(like="p_").sort_index())

    page.evaluate(DROP, [f"{HOSTILE}.csv", sheet["file"][2].read_text()])
    expect(page.locator("#result td").first).to_have_text(HOSTILE)
    page.get_by_label(f"True diagnosis of {HOSTILE}").fill(sheet["label"][2])
    page.keyboard.press("Enter")
    expect(page.locator("#validation")).to_contain_text("1 patient")
    page.reload()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label(f"Delete all entries of {HOSTILE}").click()
    expect(page.get_by_role("status")).to_have_text("Entries deleted: 1.")
    expect(page.locator("#history")).not_to_contain_text(HOSTILE)
    assert page.title() != "run" and not faults
    assert all(url.removeprefix("blob:").startswith(client.url) for url in asked)
