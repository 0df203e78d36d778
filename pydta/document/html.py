"""A document as HTML."""

import base64
import io
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from pydta._version import __version__
from pydta.document.blocks import Document, Figure, lines_of
from pydta.document.pages import numbered
from pydta.measures.digits import signed


def to_fragment(document: Document) -> str:
    return templates().get_template("body.html").render(document=document)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("pydta.document"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        kind=lambda block: type(block).__name__, image=_image, lines=lines_of, signed=signed
    )
    return environment


def _image(figure: Figure) -> str:
    figure.save(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def to_page(document: Document) -> str:
    """One self-contained page."""
    page = templates().get_template("page.html")
    return page.render(document=numbered(document), version=__version__)
