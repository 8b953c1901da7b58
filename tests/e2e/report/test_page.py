"""The report in a browser: for real stars, and for large tables with markup in their strings."""

import base64
import io
import shutil
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from deltalake import write_deltalake
from PIL import Image
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from starhouse.config.project import get_project_directory, read_column_descriptions
from starhouse.pipeline.context import RunContext
from starhouse.report import body, write_report
from starhouse.storage.warehouse import Warehouse
from tests.support.format_2 import extract_archive

DESKTOP_VIEWPORT = {"width": 1200, "height": 900}
PHONE_VIEWPORT = {"width": 390, "height": 900}
A4_VIEWPORT = {"width": 703, "height": 900}  # The width of A4 within the page's margins, in CSS pixels.
MARKUP_TEXT = "$\\frac{$ 星 </script><img src=x onerror=console.error(1)> {{ 7 * 7 }}"
OFFLINE_FLAGS = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
OFFLINE_FLAGS += ["--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]


@pytest.fixture(scope="module")
def page_loader(tmp_path_factory):
    """A function that opens an isolated copy of a page, offline: page_loader(file, color_scheme="dark")."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=[*OFFLINE_FLAGS, "--enable-unsafe-swiftshader"])

        def open_page(file, **options):
            for context in browser.contexts:
                context.close()
            isolated_copy = shutil.copy(file, tmp_path_factory.mktemp("mailed"))
            page, errors = browser.new_page(offline=True, **({"viewport": DESKTOP_VIEWPORT} | options)), []
            page.set_default_timeout(120_000)
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.on("request", lambda request: request.url.startswith("http") and errors.append(request.url))
            page.goto(f"file://{isolated_copy}")
            page.wait_for_function("!document.querySelector('figure:has(.plot):not(.drawn)')")
            targets = page.eval_on_selector_all("main a, nav a", "links => links.map(a => a.getAttribute('href'))")
            assert [target for target in targets if not (target[0] == "#" and page.locator(target).count())] == []
            assert errors == []
            return page

        yield open_page
        browser.close()


def count_coloured_pixels(image):
    """Return the number of pixels in the encoded `image` that are not grey."""
    pixels = np.asarray(Image.open(io.BytesIO(image)).convert("RGB"), int)
    return int((np.ptp(pixels, axis=2) > 60).sum())


def get_picture_names(page):
    """Return the alt texts of the page's images, and assert that each image has coloured pixels."""
    sources = dict(page.eval_on_selector_all("main img[alt]", "images => images.map(image => [image.alt, image.src])"))
    assert min(count_coloured_pixels(base64.b64decode(source.partition(",")[2])) for source in sources.values()) > 50
    return set(sources)


def assert_every_cell_is_printed(page):
    """Assert that the printed page has every column. A PDF omits text that overflows the paper."""
    printed = PdfReader(io.BytesIO(page.pdf(format="A4")))
    text = "".join(normalize("NFKC", "".join(pdf_page.extract_text() for pdf_page in printed.pages)).split())
    cells = page.locator("th, tr:first-child td.n").all_text_contents()
    assert len(cells) > 50 and [cell for cell in cells if "".join(cell.split()) not in text and cell.isascii()] == []
    page.set_viewport_size(A4_VIEWPORT)
    page.emulate_media(media="print")
    assert (
        page.eval_on_selector_all(".table", "tables => tables.filter(t => t.scrollWidth > t.clientWidth).length") == 0
    )


def copy_warehouse(study, directory):
    return Warehouse(shutil.copytree(study.warehouse.root, directory / "warehouse"))


def replace_table(warehouse, study, name, rows):
    assert set(rows) <= set(read_column_descriptions()[name])
    shutil.rmtree(warehouse.get_table_path(study, name), ignore_errors=True)
    string_dtypes = {column: "string" for column in rows if rows[column].dtype == object}
    write_deltalake(warehouse.get_table_path(study, name), rows.reset_index(drop=True).astype(string_dtypes))


def build_cross_product(**columns):
    return pd.MultiIndex.from_product(columns.values(), names=list(columns)).to_frame(index=False)


def test_blanco_1_report_renders_offline_with_its_figures_and_findings(blanco1, starhouse, page_loader, tmp_path):
    warehouse = copy_warehouse(blanco1, tmp_path)
    page = warehouse.get_report_directory(blanco1.name) / "report.html"
    outcome = starhouse("report", "--warehouse", warehouse.root)
    assert outcome.out == f"{page}\n", outcome.err

    browser_page = page_loader(page)
    text = browser_page.inner_text("body")
    figures = {"sky_map", "star_cluster_1", "vote_and_elbow_1", "indices_1", "groups_and_silhouettes"}
    assert {name.replace(" ", "_") for name in get_picture_names(browser_page)} >= figures
    for name in figures:
        assert (page.parent / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    member_count = blanco1.read_table("star_clusters").n_members.max()
    assert text.index(f"{member_count} members") < text.index("Significance")
    assert all(
        phrase in text for phrase in ("needs a significance of", "Zero point (mas)", "± (pc)", "another question")
    )
    for expected in ("Filter funnel", "14,269", "Quality results", "Gaia Multilateral Agreement"):
        assert expected in text
    assert browser_page.inner_text("#run-and-settings pre") == "starhouse run blanco1_dr2.csv --study " + blanco1.name
    assert {"Significance", "Score", "Scope", "Verdict", "Dispersion"} <= set(
        browser_page.locator(".terms dt").all_inner_texts()
    )
    assert_every_cell_is_printed(browser_page)


@pytest.fixture
def sample_page(sample):
    return sample.warehouse.get_report_directory(sample.name) / "report.html"


def test_box_selection_lists_its_stars_and_highlights_them_in_every_diagram(sample, sample_page, page_loader):
    page, members = page_loader(sample_page), sample.read_table("star_cluster_members").query("cluster_id == 2")
    page.select_option("#explorer select", index=1)
    page.click("#explorer [data-title='Box Select']")
    (motion_panel := page.locator("#explorer .nsewdrag[data-subplot=x2y2]")).scroll_into_view_if_needed()
    box = motion_panel.bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 0.1 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.9 * box["width"], box["y"] + 0.9 * box["height"], steps=3)
    page.mouse.up()
    page.wait_for_function("document.querySelector('#explorer textarea').value")
    is_selected = members.designation.isin(page.input_value("#explorer textarea").splitlines())
    assert 50 < is_selected.sum() < len(members) - 50
    assert members[is_selected].pmra_mas_yr.min() >= members[~is_selected].pmra_mas_yr.max() - 0.001
    selected_counts = page.eval_on_selector(
        "#explorer .plot", "plot => plot.data.map(trace => trace.selectedpoints.length)"
    )
    assert selected_counts[1::2] == [is_selected.sum()] * 4

    with page.expect_download() as download:
        page.click("text=Save the members")
    saved = pd.read_csv(download.value.path()).set_index("source_id")
    assert sorted(saved.index) == sorted(members.source_id)
    assert saved.parallax_mas[members.source_id].tolist() == pytest.approx(members.parallax_mas.tolist(), abs=5e-4)


def test_tables_sort_and_group_visibility_matches_checkboxes_after_back_navigation(sample, sample_page, page_loader):
    page, clusters = page_loader(sample_page), sample.read_table("star_clusters").sort_values("pmra_mas_yr")
    for order in (clusters.name, clusters.name[::-1]):
        page.click("#star-clusters th button:has-text('μα')")
        assert page.locator("#star-clusters table").first.locator("td:nth-child(2)").all_inner_texts() == list(order)

    plot = page.locator("#cloud .plot")
    initial_pixel_count = count_coloured_pixels(plot.screenshot())
    page.click("#cloud button[value=none]")
    page.check("#cloud .groups input >> nth=0")
    assert 0 < count_coloured_pixels(plot.screenshot()) < initial_pixel_count
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#cloud.drawn")
    checked_states = page.eval_on_selector_all("#cloud .groups input", "boxes => boxes.map(box => box.checked)")
    assert checked_states == plot.evaluate("plot => plot.data.map(trace => trace.visible)")


def test_phone_viewport_in_dark_mode_is_dark_and_does_not_overflow(sample_page, page_loader):
    page = page_loader(sample_page, viewport=PHONE_VIEWPORT, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]
    assert (
        min(image.bounding_box()["width"] for image in page.locator(".picture img").all()) > 2 * PHONE_VIEWPORT["width"]
    )
    assert np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L")).mean() < 70


def test_body_is_rendered_again_only_when_a_table_changes(sample, spark, tmp_path, monkeypatch):
    warehouse, render_calls = copy_warehouse(sample, tmp_path), []
    write_report(RunContext(warehouse), sample.name, [])
    monkeypatch.setattr(body, "render_body", lambda *_: render_calls.append(1) or {"titles": [], "html": ""})
    assert "<img" in write_report(RunContext(warehouse), sample.name, []).read_text()
    replace_table(warehouse, sample.name, "star_clusters", sample.read_table("star_clusters").head(1))
    write_report(RunContext(warehouse), sample.name, [])
    assert render_calls == [1]


def test_thousands_of_clusters_and_markup_render_every_section_under_10_mb(sample, spark, page_loader, tmp_path):
    warehouse, generator, row_count = copy_warehouse(sample, tmp_path), np.random.default_rng(0), 6000
    clusters = sample.read_table("star_clusters").sample(row_count, replace=True, random_state=0)
    stars, members = sample.read_table("stars"), sample.read_table("star_cluster_members").query("cluster_id == 1")
    curves = build_cross_product(method=["kde"], s=[0.01, 0.1, 1.0], t=[1.0])
    labels = ["$\\frac{$", MARKUP_TEXT]
    tables = {
        "star_clusters": clusters.assign(cluster_id=range(1, row_count + 1), name=MARKUP_TEXT * 50, distance_pc=np.nan),
        "star_cluster_members": members.assign(g_mag=np.nan, bp_rp_mag=np.nan),
        "stars": stars.assign(ra_deg=generator.uniform(0, 360, len(stars)), g_mag=np.nan, bp_rp_mag=np.nan),
        "quality_results": sample.read_table("quality_results").assign(success=False, details="3 of 9 rows"),
        "search_false_alarms": build_cross_product(
            is_setting=[True], min_significance=[6.5], false_alarms_per_search=[0.25]
        ),
        "scope_features": sample.read_table("scope_features").assign(feature=MARKUP_TEXT),
        "missed_clusters": build_cross_product(name=[MARKUP_TEXT], n_members=range(row_count), is_detectable=[True]),
        "search_completeness": build_cross_product(min_members=[10, 30], min_distance_pc=[100, 500]).assign(
            max_members=99, max_distance_pc=999, n_planted=4, n_recovered=3, completeness=0.75
        ),
        "subclusters": build_cross_product(scope_id=[2], cluster_id=[0], subcluster_id=range(row_count), n_members=[5]),
        "classifier_candidates": build_cross_product(
            algorithm=["knn"], parameters=["{}"], cv_score=[1.0], rank=[1]
        ).assign(is_best_of_algorithm=True),
        "classifier_metrics": build_cross_product(
            algorithm=["knn"], is_chosen=[True], average=["class", "macro"], label=[MARKUP_TEXT]
        ),
        "confusion_matrix": build_cross_product(label=labels, predicted_label=labels).assign(
            algorithm="knn", is_chosen=True, n_rows=[9, 1, 0, 0]
        ),
        "traffic_methods": build_cross_product(method=["kde"], n_states=[2]),
        "effective_bandwidth": curves.assign(alpha=[1.0, 2.0, 3.0], true_alpha=np.nan, mean_rate=1.0, peak_rate=3.0),
        "traffic_generator": build_cross_product(
            method=["kde"], from_state=[1, 2], to_state=[1, 2], jump_rate=[1.0]
        ).assign(relative_error=np.nan),
    }
    for name, rows in tables.items():
        replace_table(warehouse, sample.name, name, rows)

    page = write_report(RunContext(warehouse), sample.name, [MARKUP_TEXT])
    assert page.stat().st_size < 10_000_000
    browser_page = page_loader(page)
    text = browser_page.inner_text("body")
    assert {"confusion matrix", "effective bandwidth", "generator", "search completeness"} <= get_picture_names(
        browser_page
    )
    for expected in (
        MARKUP_TEXT,
        "The first 200 rows of",
        "The 24 most significant",
        "Second level",
        "that were missed",
    ):
        assert expected in text
    assert (
        "0.25 false alarms a search" in text
        and browser_page.locator("#data tr.marked:has-text('3 of 9 rows')").count() > 5
    )
    assert_every_cell_is_printed(browser_page)


def test_format_1_study_fails_with_a_request_to_rebuild(starhouse, tmp_path):
    shutil.unpack_archive(next(get_project_directory().glob("tests/**/format_1.tar.gz")), tmp_path, filter="data")
    outcome = starhouse("report", "--warehouse", tmp_path)
    assert outcome.code == 1 and "points.scope_features has no column axis" in outcome.err
    assert "starhouse run --study points" in outcome.err


def test_format_2_study_without_stars_has_no_star_sections(starhouse, page_loader, tmp_path):
    outcome = starhouse("report", "--warehouse", extract_archive(tmp_path) / "warehouse")
    assert outcome.code == 0, outcome.err
    browser_page = page_loader(outcome.out.strip())
    text = browser_page.inner_text("body")
    assert ("k = 2" in text, "Squares are fits just outside" in text, "Gaia" in text) == (True, True, False)
    assert "--set k_max=4" in text and "customers.csv" in text and browser_page.locator("#explorer").count() == 0
    assert count_coloured_pixels(browser_page.locator("#cloud .plot").screenshot()) > 50


def test_all_clusters_saves_the_figures_that_are_not_on_the_page(sample, spark, tmp_path):
    warehouse = copy_warehouse(sample, tmp_path)
    for name in ("star_clusters", "star_cluster_members"):
        replace_table(
            warehouse, sample.name, name, sample.read_table(name).query("cluster_id == 1").assign(cluster_id=25)
        )
    for name in ("best_k", "clusters"):
        shutil.rmtree(warehouse.get_table_path(sample.name, name))
    page = write_report(RunContext(warehouse), sample.name, [], all_clusters=True)
    assert 'alt="star cluster' not in page.read_text()
    assert (page.parent / "figures" / "star_cluster_25.pdf").exists()


def test_search_without_clusters_renders_a_note_and_the_sky_map(sample, spark, tmp_path):
    warehouse = copy_warehouse(sample, tmp_path)
    for name in ("star_clusters", "star_cluster_members"):
        replace_table(warehouse, sample.name, name, sample.read_table(name).head(0))
    for name in ("best_k", "clusters"):
        shutil.rmtree(warehouse.get_table_path(sample.name, name))
    page = write_report(RunContext(warehouse), sample.name, []).read_text()
    assert "found no star cluster" in page and 'alt="sky map"' in page and "Choice of k" not in page


def test_unknown_study_fails_with_the_list_of_studies(sample, starhouse):
    outcome = starhouse("report", "nope", "--warehouse", sample.warehouse.root)
    assert (outcome.code, outcome.err) == (1, f"starhouse: There is no study nope; there are {sample.name}.\n")
