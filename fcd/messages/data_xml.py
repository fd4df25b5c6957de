"""Records become `data` elements by joining strings, some twenty times as fast as by a tree."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from fcd.messages.characters import ESCAPES, escaped
from fcd.tables.queries import BatchQuery, add_columns, select_columns
from fcd.tables.table import ACCURACY, COMPLETENESS, OFFSET, PASSED, RECORD, SURPLUS, Column, nulls

# In Polars, whose texts hold no surrogates and whose patterns cannot name them.
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_NEEDS_CARE = r'[\x00-\x1f&<>"\x{fffe}\x{ffff}]'
_FINDINGS = "finding elements"


class DataElements:
    """This writer of records escapes a column only once it has held something to escape."""

    def __init__(self, columns: Sequence[Column], tag: str = "data") -> None:
        self._columns, self._tag = columns, tag
        self._findings, self._search = BatchQuery(_finding_elements), BatchQuery(self._need_care)
        self._writing: tuple[frozenset[str], BatchQuery] | None = None

    def of(self, records: pl.DataFrame, findings: pl.DataFrame | None) -> pl.Series:
        """Write each record's element. Those of several messages have an `offset`."""
        if findings is not None and findings.is_empty():
            records = records.hstack([nulls(_FINDINGS, pl.String(), records.height)])
        elif findings is not None:
            found = self._findings(findings)
            records = records.join(found, _owner(findings), how="left", maintain_order="left")
        needs = self._search(records).row(0, named=True)
        in_need, writing = frozenset(key for key in needs if needs[key]), self._writing
        if writing is None or not in_need <= writing[0]:
            in_need = in_need.union(writing[0] if writing else ())
            writing = self._writing = in_need, BatchQuery(partial(self._element, in_need))
        return writing[1](records).to_series()

    def _need_care(self, records: pl.LazyFrame) -> pl.LazyFrame:
        needs = {"records": pl.len() < 0}  # so that there is a row, even without columns
        for key in (column.key for column in self._columns if not column.repeated):
            needs[key] = pl.col(key).str.contains(_NEEDS_CARE).any()
        return select_columns(records, needs)

    def _element(self, in_need: frozenset[str], records: pl.LazyFrame) -> pl.LazyFrame:
        present = records.collect_schema()
        start = pl.lit(f"<{self._tag}>")
        content = [
            _property_value(
                each,
                needs_care=each.key in in_need,
                marks_items=each.paired_key in present,
            )
            for each in self._columns
        ]
        if SURPLUS in present:
            content.append(pl.concat_str(pl.lit("<surplus"), _value(pl.col(SURPLUS)), pl.lit("/>")))
        if _FINDINGS in present:
            verdict = pl.when(PASSED).then(pl.lit("passed")).otherwise(pl.lit("quarantined"))
            start = pl.format('<data record="{}" verdict="{}">', RECORD, verdict)
            content += [_level(COMPLETENESS), _level(ACCURACY), pl.col(_FINDINGS)]
        element = pl.concat_str(start, *content, pl.lit(f"</{self._tag}>"), ignore_nulls=True)
        return add_columns(records, {"element": element}).select("element")


def _owner(findings: pl.DataFrame | pl.LazyFrame) -> list[str]:
    return [OFFSET, RECORD] if OFFSET in findings.collect_schema() else [RECORD]


def _property_value(column: Column, *, needs_care: bool, marks_items: bool) -> pl.Expr:
    """Write a term's element, or null where the record has no such value."""
    value = pl.col(column.key)
    pieces = [pl.lit(f'<property-value property-ref="{escaped(column.name)}"')]
    if column.has_exact:
        pieces.append(pl.when(column.exact_key).then(pl.lit(' typed="true"')).otherwise(pl.lit("")))
    if column.has_provenance:
        event = _escaped(pl.col(column.provenance_key))
        pieces.append(pl.format(' provenance-ref="{}"', event).fill_null(""))
    if column.repeated:
        attributes = _value(pl.element())
        if marks_items:  # `eval` takes one list, so the paired values follow the term's own
            value = value.list.concat(pl.coalesce(column.paired_key, value))
            half = pl.element().len() // 2
            # A passed record also has a gap where it spelt out that there is no value.
            paired = pl.element().tail(half)
            mark = pl.when(paired == paired.shift()).then(pl.lit(' same-item="true"'))
            attributes = pl.coalesce(_value(pl.element().head(half)), mark)
        each = pl.format("<controlled-value{}/>", attributes.fill_null(""))
        pieces += [pl.lit(">"), value.list.eval(each).list.join(""), pl.lit("</property-value>")]
    elif needs_care:
        pieces += [pl.lit("><controlled-value"), _value(value), pl.lit("/></property-value>")]
    else:
        pieces += [pl.lit('><controlled-value value-ref="'), value, pl.lit('"/></property-value>')]
    return pl.concat_str(pieces)


def _value(text: pl.Expr) -> pl.Expr:
    """Write the attributes that carry a text."""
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
