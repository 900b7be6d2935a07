"""Turns pictures and tables into one HTML page that needs nothing beside it."""

import io
import os
import re
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib import rc_context

from bagwood.errors import BagwoodError
from bagwood.learners.text.words import printable
from bagwood.report.drawing import canvas
from bagwood.report.drawing.canvas import HALF_PAGE, Picture
from bagwood.report.drawing.text import FONT

SIGNATURE = b'<meta name="generator" content="Bagwood">'
_SVG = {
    "savefig.bbox": None,
    "svg.fonttype": "none",
    "svg.hashsalt": "bagwood",
    "svg.image_inline": True,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_FONT_IN_TAG = re.compile(f"(<text [^>]*?)font-family: '{FONT}'")
_THEME = {
    "paper": canvas.PAPER,
    "pale": canvas.PALE,
    "rule": canvas.RULE,
    "faint": canvas.FAINT,
    "ink": canvas.INK,
    "accent": canvas.BLUE,
}


def figure_of(picture: Picture) -> Markup:
    """Render a picture as SVG. Text stays text, so a browser can search it and supply fonts."""
    content = io.StringIO()
    with rc_context(_SVG), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        picture.savefig(content, format="svg", metadata=_NO_METADATA)
    svg = _FONT_IN_TAG.sub(r"\1font-family: inherit", content.getvalue().partition("<svg")[2])
    # On a phone a picture shrinks to fit, unless its text would be too small to read.
    scrolls = picture.get_figwidth() > HALF_PAGE + 0.1
    least = picture.get_figwidth() * (0.8 if scrolls else 0.55)
    start = Markup('<figure class="{}"><svg role="img" aria-label="{}" style="min-width: {:.2f}in"')
    return start.format("scrolls" if scrolls else "", picture.title, least) + Markup(
        f"{svg}</figure>"
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bagwood", "."),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = figure_of
    environment.globals.update(theme=_THEME, dark=canvas.DARK)
    return environment


def render(name: str, **content: Any) -> bytes:
    """Fill in a template. `name` is its path within the package."""
    return _environment().get_template(name).render(**content).encode()


def check_replaceable(path: Path) -> None:
    """Raise an error if `path` holds anything other than an earlier report or an empty file."""
    try:
        if not os.path.lexists(path):
            return
        if path.is_file():
            with path.open("rb") as page:
                start = page.read(256)
            if not start or SIGNATURE in start:
                return
    except OSError as error:
        raise BagwoodError(f"Cannot read {path}: {error.strerror}.") from error
    raise BagwoodError(f"{path} exists and is not a Bagwood report. Choose another name.")


def save_page(path: Path, page: bytes) -> None:
    """Write the whole page or nothing. The only file that it replaces is an earlier report."""
    check_replaceable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".bagwood-") as folder:
            (draft := Path(folder, "page.html")).write_bytes(page)
            draft.replace(path)
    except OSError as error:
        raise BagwoodError(f"Cannot write {path}: {error.strerror}.") from error
