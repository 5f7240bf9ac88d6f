"""One HTML file that needs nothing else, and whose policy lets the browser fetch nothing."""

import base64
import hashlib
import math
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from plantwatch.durations import rough_duration
from plantwatch.errors import PlantwatchError, counted
from plantwatch.files import replacing
from plantwatch.report.plots import Plot

_SCRIPTS = ("axes.js", "plot.js", "page.js")


def asset(name: str) -> str:
    return (files("plantwatch.report") / "assets" / name).read_text(encoding="utf-8")


def write_page(path: Path, template: str, **context: object) -> None:
    """Render the text of a Jinja template that extends "page.html". Every value is escaped.

    The template fills the blocks `title` and `content`. It may call `plot(Plot)`, and use the
    filters `number`, `span`, `percent`, `duration` and `counted`.
    """
    if _is_another_kind(path):
        raise PlantwatchError(f"{path}: would be replaced by an HTML page; name it NAME.html")
    environment = Environment(
        loader=PackageLoader("plantwatch.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number, span=span, percent=percent, duration=rough_duration, counted=counted
    )
    script = "\n".join(map(asset, _SCRIPTS))
    environment.globals.update(
        plot=_figure,
        style=Markup(asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    page = environment.from_string(template).render(context)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def number(value: float | None) -> str:
    """About three figures.

    >>> number(0.012345), number(1234.5), number(2e9), number(float("nan"))
    ('0.0123', '1,234', '2e+09', '-')
    """
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def span(low: float, high: float) -> str:
    """A range, with enough figures to tell its ends apart.

    >>> span(1.234, 56.78), span(11.9964, 12.0031), span(5, 5)
    ('1.23 to 56.8', '11.996 to 12.003', '5')
    """
    if not low < high:
        return number(low)
    if number(low) != number(high):
        return f"{number(low)} to {number(high)}"
    figures = next((n for n in range(4, 17) if f"{low:.{n}g}" != f"{high:.{n}g}"), 17)
    return f"{low:.{figures}g} to {high:.{figures}g}"


def percent(share: float) -> str:
    """A share that is never rounded to none or to all.

    >>> percent(0), percent(0.0001), percent(0.256), percent(0.99999), percent(1)
    ('0%', '<0.1%', '25.6%', '>99.9%', '100%')
    """
    if math.isnan(share):
        return "-"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def _is_another_kind(path: Path) -> bool:
    """Whether a file is there that is no page, such as a config named by mistake."""
    if path.suffix.lower() in (".html", ".htm") or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return not b"<!doctype html>".startswith(file.read(15))
    return True


def _figure(plot: Plot) -> Markup:
    data = orjson.dumps(plot.data(), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return Markup(
        '<figure class="plot"><figcaption><b>{}</b><span class="legend"></span></figcaption>'
        '<script type="application/json">{}</script></figure>'
    ).format(plot.title, Markup(data.replace("<", "\\u003c")))
