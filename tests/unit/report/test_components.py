"""The report's components that need no Spark session."""

import io

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from PIL import Image
from pypdf import PdfReader

from starhouse.report import axis_selection, blocks, html, plotting, sky_projection
from starhouse.report.sections.groups import compute_ticks


@pytest.mark.parametrize("centre", [(0.2, -30.0), (359.9, 89.5), (120.0, -90.0)])
def test_sky_offsets_match_astropy_separations_and_position_angles(centre):
    generator = np.random.default_rng(0)
    stars = SkyCoord(generator.uniform(0, 360, 200), generator.uniform(-90, 90, 200), unit="deg")
    origin = SkyCoord(*centre, unit="deg")
    angle, bearing = origin.separation(stars).deg, origin.position_angle(stars).rad
    expected = [angle * np.sin(bearing), angle * np.cos(bearing)]
    np.testing.assert_allclose(sky_projection.compute_offsets(stars.ra.deg, stars.dec.deg, centre), expected, atol=1e-8)


def test_mean_direction_wraps_at_right_ascension_zero():
    assert sky_projection.compute_mean_direction([359.0, 3.0], [0.0, 0.0]) == pytest.approx((1.0, 0.0))


def test_table_formats_cells_and_omits_null_or_absent_columns():
    rows = pd.DataFrame({"n": [12345, None], "x": [-0.012346, np.inf], "none": None, "flag": [True, False]})
    table = blocks.build_table("t", rows, {"n": "N", "x": "a|b|", "none": "None", "absent": "Absent", "flag": "Flag"})
    assert table.column_titles == ["N", "a|b", "Flag"]
    assert table.rows == [["12,345", "\N{MINUS SIGN}0.01235", "yes"], ["", "inf", "no"]]


def test_oversized_pictures_are_downscaled_until_the_page_fits():
    noise, image = np.random.default_rng(0).integers(0, 256, (900, 1000, 3), dtype=np.uint8), io.BytesIO()
    Image.fromarray(noise).save(image, "webp", lossless=True, method=0)
    pictures = [blocks.Picture("noise", "", image.getvalue(), (1, 1)) for _ in range(4)]
    assert sum(len(picture.image) for picture in pictures) > 10_000_000
    page = html.render_sections([blocks.Section("Noise", pictures)])
    assert page.count("<img") == 4 and len(page) < 6_100_000


def test_rank_axes_puts_the_separating_features_first():
    generator, groups = np.random.default_rng(0), np.repeat([0, 1, 2, 3], [900, 50, 50, 50])
    values = generator.normal(size=(len(groups), 6))
    values[:, 2] += 8 * (groups % 2)
    values[:, 5] += 8 * (groups // 2)
    assert axis_selection.rank_axes(values, groups)[:2] == [2, 5]


def test_ticks_are_round_values_with_distinct_labels():
    assert compute_ticks(10, 12.5) == {"tickvals": [-800, -400, 0, 400, 800], "ticktext": ["0", "5", "10", "15", "20"]}
    assert compute_ticks(2016, 0.25)["ticktext"] == ["2,015.8", "2,015.9", "2,016.0", "2,016.1", "2,016.2"]


@pytest.mark.parametrize(("label", "needs_full_font"), [("μα* ± 1°", False), ("Жёлтый", True)])
def test_pdf_embeds_the_full_font_only_for_glyphs_outside_the_subset(tmp_path, label, needs_full_font):
    with plotting.use_report_style():
        figure, (axes,) = plotting.create_panels(1, 1, 2)
        axes.set(title=label, xlim=(-1, 1))
        plotting.FigureWriter(tmp_path).save_pdf("labelled", figure)
    (page,) = PdfReader(tmp_path / "labelled.pdf").pages
    names = {font.get_object()["/BaseFont"].partition("+")[2] for font in page["/Resources"]["/Font"].values()}
    assert names == {"DejaVuSansBasic"} | ({"DejaVuSans"} if needs_full_font else set())
    assert label.replace(" ", "") in "".join(page.extract_text().split())
