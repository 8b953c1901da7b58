"""A subset of the figures' font, with the characters that nearly every figure needs.

A PDF embeds only the glyphs that it uses, but extracting them from DejaVu's 6,000 takes longer than drawing the figure.
"""

from functools import cache

from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib import font_manager

from starhouse.process import SCRATCH_DIRECTORIES

FULL_FAMILY = "DejaVu Sans"
SUBSET_FAMILY = "DejaVu Sans Basic"
SUBSET_CHARACTERS = "".join(map(chr, range(32, 127))) + "°±×αδμ\N{MINUS SIGN}\N{HORIZONTAL ELLIPSIS}"  # noqa: RUF001
UNUSED_TABLES = ["FFTM", "MATH", "GSUB"]  # FontForge's timestamps, mathematical typesetting and ligatures.


@cache
def register_font_families() -> list[str]:
    """Register the subset, and return a value for matplotlib's `font.family` with the full font as the fallback."""
    directory = SCRATCH_DIRECTORIES.create_directory(None)
    for weight in ("normal", "bold"):
        font_path = font_manager.findfont(font_manager.FontProperties(family=FULL_FAMILY, weight=weight))
        with TTFont(font_path) as font:
            subsetter = subset.Subsetter(subset.Options(layout_features=["kern"], drop_tables=UNUSED_TABLES))
            subsetter.populate(text=SUBSET_CHARACTERS)
            subsetter.subset(font)
            for record in font["name"].names:
                record.string = (
                    record.toUnicode().replace(FULL_FAMILY, SUBSET_FAMILY).replace("DejaVuSans", "DejaVuSansBasic")
                )
            font.save(file := directory / f"{weight}.ttf")
        font_manager.fontManager.addfont(file)
    return [SUBSET_FAMILY, FULL_FAMILY]
