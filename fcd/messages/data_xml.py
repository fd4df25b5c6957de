"""Records as `data` elements, by string concatenation: some twenty times as fast as a tree."""

from collections.abc import Sequence

import polars as pl

from fcd.tables.engine import Query
from fcd.tables.table import ACCURACY, COMPLETENESS, OFFSET, PASSED, RECORD, SURPLUS, Column

# A parser turns tabs and line ends in an attribute into spaces, unless they are references.
ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\t": "&#9;",
    "\n": "&#10;",
    "\r": "&#13;",
}
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_FINDINGS = "finding elements"


class DataElements:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._elements, self._findings = Query(self._element), Query(_finding_elements)

    def of(self, records: pl.DataFrame, findings: pl.DataFrame | None) -> pl.Series:
        """Each record's element. Records and findings of several messages have an `offset`."""
        if findings is not None:
            found = self._findings(findings)
            records = records.join(found, _owner(findings), how="left", maintain_order="left")
        return self._elements(records).to_series()

    def _element(self, records: pl.LazyFrame) -> pl.LazyFrame:
        present = records.collect_schema()
        start = pl.lit("<data>")
        content = [piece for column in self._columns for piece in _property_value(column)]
        if SURPLUS in present:
            content.append(pl.concat_str(pl.lit("<surplus"), _value(pl.col(SURPLUS)), pl.lit("/>")))
        if _FINDINGS in present:
            verdict = pl.when(PASSED).then(pl.lit("passed")).otherwise(pl.lit("quarantined"))
            start = pl.format('<data record="{}" verdict="{}">', RECORD, verdict)
            content += [_level(COMPLETENESS), _level(ACCURACY), pl.col(_FINDINGS)]
        element = pl.concat_str(start, *content, pl.lit("</data>"), ignore_nulls=True)
        return records.with_columns(element=element).select("element")


def _owner(findings: pl.DataFrame | pl.LazyFrame) -> list[str]:
    return [OFFSET, RECORD] if OFFSET in findings.collect_schema() else [RECORD]


def _property_value(column: Column) -> list[pl.Expr]:
    """The pieces of the element, each null where the record has no such value."""
    value = pl.col(column.key)
    filled = pl.when(value.is_not_null())
    name = column.name.translate(str.maketrans(ESCAPES))
    pieces = [filled.then(pl.lit(f'<property-value property-ref="{name}"'))]
    if column.has_exact:
        pieces.append(pl.when(value.is_not_null(), column.exact_key).then(pl.lit(' typed="true"')))
    if column.has_provenance:
        event = _escaped(pl.col(column.provenance_key))
        pieces.append(filled.then(pl.format(' provenance-ref="{}"', event)))
    if not column.repeated:
        opening, closing = pl.lit("><controlled-value"), pl.lit("/></property-value>")
        return [*pieces, filled.then(opening), _value(value), filled.then(closing)]
    each = pl.format("<controlled-value{}/>", _value(pl.element()).fill_null(""))
    return [*pieces, pl.format(">{}</property-value>", value.list.eval(each).list.join(""))]


def _value(text: pl.Expr) -> pl.Expr:
    """The attributes that carry a text."""
    awkward = pl.when(text.str.contains(_NOT_IN_XML)).then(text)
    encoded = pl.format(' encoding="base64" value-ref="{}"', awkward.str.encode("base64"))
    return pl.coalesce(encoded, pl.format(' value-ref="{}"', _escaped(text)))


def _level(dimension: str) -> pl.Expr:
    number = pl.col(dimension).cast(pl.String).str.strip_suffix(".0")
    return pl.format(f'<dq-lvl dimension="{dimension}">{{}}%</dq-lvl>', number)


def _finding_elements(findings: pl.LazyFrame) -> pl.LazyFrame:
    reason = _escaped(pl.col("message").str.replace_all(_NOT_IN_XML, "\ufffd"))
    element = pl.format(
        '<finding check="{}" severity="{}" reason="{}"/>',
        _escaped(pl.col("check")),
        "severity",
        reason,
    )
    elements = findings.select(*_owner(findings), element.alias(_FINDINGS))
    return elements.group_by(_owner(findings)).agg(pl.col(_FINDINGS).str.join(""))


def _escaped(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(ESCAPES)
