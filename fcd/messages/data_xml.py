"""Records as `data` elements, by string concatenation: some twenty times as fast as a tree."""

from collections.abc import Sequence

import polars as pl

from fcd.tables.table import ACCURACY, COMPLETENESS, PASSED, RECORD, SURPLUS, Column

# A parser turns tabs and line ends in an attribute into spaces, unless they are references.
_ESCAPES = {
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


def data_elements(
    records: pl.DataFrame, columns: Sequence[Column], findings: pl.DataFrame | None
) -> pl.DataFrame:
    """One column, with each record's element as text."""
    frame = records.lazy()
    start = pl.lit("<data>")
    content = [piece for column in columns for piece in _property_value(column)]
    if SURPLUS in records.columns:
        content.append(pl.concat_str(pl.lit("<surplus"), _value(pl.col(SURPLUS)), pl.lit("/>")))
    if findings is not None:
        verdict = pl.when(PASSED).then(pl.lit("passed")).otherwise(pl.lit("quarantined"))
        start = pl.format('<data record="{}" verdict="{}">', RECORD, verdict)
        frame = frame.join(
            _finding_elements(findings), on=RECORD, how="left", maintain_order="left"
        )
        content += [_level(COMPLETENESS), _level(ACCURACY), pl.col(_FINDINGS)]
    element = pl.concat_str(start, *content, pl.lit("</data>"), ignore_nulls=True)
    return frame.with_columns(element=element).select("element").collect(engine="in-memory")


def _property_value(column: Column) -> list[pl.Expr]:
    """The pieces of the element, each null where the record has no such value."""
    value = pl.col(column.key)
    filled = pl.when(value.is_not_null())
    name = column.name.translate(str.maketrans(_ESCAPES))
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


def _finding_elements(findings: pl.DataFrame) -> pl.LazyFrame:
    reason = _escaped(pl.col("message").str.replace_all(_NOT_IN_XML, "\ufffd"))
    element = pl.format(
        '<finding check="{}" severity="{}" reason="{}"/>',
        _escaped(pl.col("check")),
        "severity",
        reason,
    )
    elements = findings.lazy().select(RECORD, element.alias(_FINDINGS))
    return elements.group_by(RECORD).agg(pl.col(_FINDINGS).str.join(""))


def _escaped(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(_ESCAPES)
