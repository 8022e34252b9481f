"""report.html in a real browser, and the figures."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from playwright.sync_api import sync_playwright

from frequencyct.experiments import load
from frequencyct.experiments.config import view
from frequencyct.experiments.report import figures, page, shown_scans
from frequencyct.experiments.report.tables.summary import summarise

NAME = r"=</script><img src=x onerror=alert(1)><b>_%|$\x$"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def study(run, write_dicom, anatomy):
    for k, patient in enumerate(["007", "1e5", "<b>x</b>", "d", "e"]):
        write_dicom(Path(f"ct/{k}.dcm"), anatomy(patient), PatientID=patient)
    Path("mine.yaml").write_text(
        f"variants:\n  '{NAME}': {{method: lowpass}}\n  b: {{method: lowpass, radius: 0.8}}"
    )
    return lambda *more, code=0: run("--data", "ct", "--experiment", "mine.yaml", *more, code=code)


@pytest.fixture
def tab():
    """Fails on any error, dialog, or request beyond the file itself."""
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET)
        own, events = browser.new_page(offline=True), []
        own.on("console", lambda line: line.type == "error" and events.append(line.text))
        for event in ("pageerror", "dialog"):
            own.on(event, lambda what: events.append(str(what)))
        own.on("request", lambda one: one.url.endswith(".html") or events.append(one.url))
        yield own
        browser.close()
    assert events == []


def drawn(tab, panel):
    """That panel's 64x64 slice as (rows, columns, RGB), from its canvas of 512x512."""
    script = """canvas => {
        const all = canvas.getContext("2d").getImageData(0, 0, 512, 512).data;
        return Array.from({length: 64 * 64 * 3}, (_, k) =>
            all[16384 * Math.floor(k / 192) + 32 * (Math.floor(k / 3) % 64) + 8208 + k % 3]);
    }"""
    return np.reshape(tab.locator("#panels canvas").nth(panel).evaluate(script), (64, 64, 3))


def test_the_page_shows_the_very_images_under_one_window_and_zoom(study, tab):
    study("figure.patient=1e5", "figure.dose=0.1", "figures=false", "figure.zoom=[20,40,16]")
    tab.goto(Path("out/report.html").resolve().as_uri())
    tab.wait_for_selector("#panels canvas")
    assert tab.locator("b, img").count() == 0 and "1e5, slice 0" in tab.inner_text("#scan option")
    for place in ("#t-table1", "#t-statistics", "#t-cost", "#panels"):
        assert NAME in tab.inner_text(place)
    assert tab.locator("#quality rect").count() == 3 and tab.locator("#paired circle").count() == 10
    results = load("out")
    rows = results.rows.query("patient == '1e5' and dose == 0.1").index
    images = [results.reference(rows[0]), *(results.image(row).round() for row in rows)]

    def grey(hu, low, high):
        return ((hu - low) * 255 / (high - low)).clip(0, 255)

    assert drawn(tab, 2)[..., 0] == pytest.approx(grey(images[2], -160, 240), abs=1)
    tab.select_option("#window", label="lung")
    tab.click("#detail")
    for panel, image in enumerate(images):
        detail = image[12:28, 32:48].repeat(4, 0).repeat(4, 1)
        assert drawn(tab, panel)[..., 0] == pytest.approx(grey(detail, -1350, 150), abs=1)
    before = drawn(tab, 3)
    canvas = tab.locator("#panels canvas").first
    canvas.drag_to(canvas, source_position={"x": 50, "y": 50}, target_position={"x": 150, "y": 90})
    assert (drawn(tab, 3) != before).any()
    tab.click("#whole")
    tab.select_option("#mode", "difference")
    red, _, blue = drawn(tab, 1).transpose(2, 0, 1)
    assert red - blue == pytest.approx(((images[1] - images[0]) * 2.55).clip(-255, 255), abs=1)
    tab.select_option("#scan", index=1)
    tab.select_option("#column", index=1)


def test_the_page_of_a_sweep_with_no_finished_cell(sweep, plugin, tab):
    sweep(*plugin("raise Declined('<b>no')"), "method=mine", "figures=true")
    tab.goto(Path("out/report.html").resolve().as_uri())
    assert "No cell has finished yet" in tab.inner_text("#viewer")
    assert "skipped (<b>no)" in tab.inner_text("#t-table1")


def test_the_viewer_keeps_to_its_size(study, cli, monkeypatch):
    study()
    whole = Path("out/report.html").read_text().count('"pixels"')
    monkeypatch.setattr(page, "IMAGE_BYTES", 1)
    cli("report", "out")
    assert (whole, Path("out/report.html").read_text().count('"pixels"')) == (16, 4)


def test_users_choose_the_figures_slice_zoom_window_and_order(study, cli):
    study()
    assert not Path("out/figures").exists()
    choice = "figure.patient=007", "figure.window=[-50,50]", "figure.methods=[b,fbp]"
    cli("report", "out", *choice[:2], f"figure.methods=['{NAME}']")
    for name in ("comparison", "variance", "banks"):
        assert Path(f"out/figures/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert Path(f"out/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    results = load("out")
    chosen = view.Figure(
        patient="007", dose=0.1, zoom=(20, 40, 16), window="bone", methods=["b", "fbp"]
    )
    shot = shown_scans.choose(results, summarise(results), chosen)[0]
    axes = figures.comparison(shot, chosen).axes
    assert [one.get_title().split("\n")[0] for one in axes[:3]] == ["Reference", "b", "fbp"]
    row = results.rows.query("patient == '007' and dose == 0.1 and variant == 'b'").index[0]
    assert np.array_equal(axes[4].images[0].get_array(), results.image(row)[12:28, 32:48])
    assert axes[4].images[0].get_clim() == (-500, 1300)
    _, model, measured = (
        figures.variance(shot, shot.acquisition.noiseless_rays(results.store)).axes[0].lines
    )
    expected = np.interp(measured.get_xdata(), *model.get_data())
    assert np.median(measured.get_ydata() / expected) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("choice", "mend"),
    [
        ("figure.patient=7", "Choose from: 007"),
        ("figure.slice=3", "Choose from: 0"),
        ("figure.dose=0.5", "0.1, 0.25"),
        ("figure.window=lungs", "Did you mean lung?"),
        ("figure.window=[50,-50]", "low < high"),
        ("figure.zoom=[10,99,8]", "outside the slice"),
        ("figure.methods=[fbp,bm3d]", "unknown row 'bm3d'"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused_before_any_work(study, choice, mend):
    assert mend in study(choice, code=2)
    assert not Path("out").exists()


def test_the_components_are_those_of_an_svd():
    samples = torch.randn(12, 300, generator=torch.Generator().manual_seed(0)) * torch.arange(300)
    points, shares = figures.components(samples)
    u, s, _ = np.linalg.svd((samples - samples.mean(0)).numpy(), full_matrices=False)
    assert np.abs(points[:, :4]) == pytest.approx(np.abs(u * s)[:, :4], abs=1)
    assert shares == pytest.approx(s**2 / np.sum(s**2), abs=1e-5)
