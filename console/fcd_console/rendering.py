"""Templates are rendered here, with the filters that put figures and times into words."""

import re
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fcd.errors import count_of
from fcd.report import wording
from fcd.scoring.sensitive import MASK
from fcd.tables.skipped import with_skipped
from fcd_console.addresses import static, url
from fcd_console.encodings import ENCODINGS
from fcd_console.navigation import SECTIONS
from fcd_runtime.storage.columns import now

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))
_DAYS_OF_RECENT = 14
_FIELD_OF_FLAG = {
    "columns": "Column names",
    "delimiter": "Delimiter",
    "encoding": "Encoding",
    "escape": "Escape character",
    "header-row": "Header row",
    "quote": "Quote character",
    "record": "Record path",
    "sheet": "Sheet",
    "short-rows": "Short rows are records",
}
_READING_FLAG = re.compile(rf"(?<=[a-z;] )--({'|'.join(_FIELD_OF_FLAG)})\b")


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _moment(time: datetime) -> Markup:
    utc = time.astimezone(UTC)
    words = f"{utc.day} {utc:%b %Y, %H:%M} UTC"
    return Markup('<time datetime="{}">{}</time>').format(utc.isoformat("T", "seconds"), words)


def _ago(time: datetime) -> Markup:
    utc, elapsed = time.astimezone(UTC), now() - time
    seconds = int(elapsed.total_seconds())
    spans = (f"{count_of(seconds // size, unit)} ago" for unit, size in _UNITS if seconds >= size)
    words = next(spans, "just now")
    if not 0 <= elapsed.days < _DAYS_OF_RECENT:
        words = f"{utc.day} {utc:%b %Y}"
    tag = Markup('<time datetime="{}" title="{:%Y-%m-%d %H:%M:%S} UTC">{}</time>')
    return tag.format(utc.isoformat("T", "seconds"), utc, words)


def _sentence(cause: object) -> str:
    """Make a sentence of an error's clause. One that opens with a file's name keeps its spelling.

    Where a reader advises a command's flag, a steward is shown the field that does the same.
    """
    text = _READING_FLAG.sub(lambda flag: f"the field “{_FIELD_OF_FLAG[flag[1]]}”", str(cause))
    opening = text[:1].upper() if text.partition(" ")[0].isalpha() else text[:1]
    return opening + text[1:] + ("" if text.endswith((".", "?", "…")) else ".")


_TEMPLATES = Environment(
    loader=PackageLoader("fcd_console"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"url": url, "static": static, "sections": SECTIONS, "encodings": ENCODINGS}
_TEMPLATES.tests["about_reading"] = lambda cause: bool(_READING_FLAG.search(str(cause)))
_TEMPLATES.tests["masked"] = lambda value: value == MASK
_TEMPLATES.filters |= {
    "ago": _ago,
    "count_of": count_of,
    "moment": _moment,
    "number": "{:,}".format,
    "percent": wording.percent,
    "sentence": _sentence,
    "with_skipped": with_skipped,
    "cleaning_line": wording.cleaning_line,
    "share_of": wording.share_of,
    "visible": wording.visible,
}
