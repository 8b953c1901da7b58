"""Render the page's templates, within the page's size limit."""

import base64
import io
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
from isal import igzip
from PIL import Image

from starhouse.report.blocks import Picture, Section

# Of the page's 10 MB, plotly.js takes 2.1 MB and the rest of report.html 0.3 MB.
MAX_SECTIONS_BYTES = 7_500_000
MIN_IMAGE_BYTES = 500_000  # Total size below which images are not downscaled further.
PLOTLY_JS = "plotly/package_data/plotly.min.js"

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
_templates.filters["gzip"] = lambda text: igzip.compress(text.encode(), compresslevel=3, mtime=0)
# The script is read from plotly's package data, since importing plotly would dominate the rendering time.
_templates.globals["plotly"] = lambda: Path(str(distribution("plotly").locate_file(PLOTLY_JS))).read_text("utf-8")
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render_template(template: str, **values: Any) -> str:
    """Render the file `template` of the page directory with the variables `values`."""
    return _templates.get_template(template).render(values)


def render_sections(sections: list[Section]) -> str:
    """Return the sections' HTML. Downscale the largest images, in place, until it fits in MAX_SECTIONS_BYTES."""
    pictures = [block for section in sections for block in section.blocks if isinstance(block, Picture)]
    while (
        excess_bytes := len((page := render_template("sections.html", sections=sections)).encode()) - MAX_SECTIONS_BYTES
    ) > 0:
        image_budget = sum(len(picture.image) for picture in pictures) - excess_bytes
        while sum(len(picture.image) for picture in pictures) > max(image_budget, MIN_IMAGE_BYTES):
            _downscale_picture(max(pictures, key=lambda picture: len(picture.image)))
        if image_budget <= MIN_IMAGE_BYTES:
            return render_template("sections.html", sections=sections)
    return page


def _downscale_picture(picture: Picture) -> None:
    image, buffer = Image.open(io.BytesIO(picture.image)), io.BytesIO()
    image.resize((image.width * 3 // 4, image.height * 3 // 4)).save(buffer, "webp", quality=75)
    picture.image = buffer.getvalue()
