"""`passed.xml` and `quarantined.xml` are ISO 29002-10 catalogues.

A catalogue has no place for levels, findings, or a term without an IRDI. So the CSV files are
written beside it, with the same records in the same order.
"""

import html
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import IO, Any

from fcd.errors import NotInXmlError, count_of, some_of
from fcd.messages.characters import NOT_IN_XML, escaped
from fcd.report.model import Report
from fcd.report.wording import visible
from fcd.rules.model import Party
from fcd.tables.table import PASSED, Column
from fcd.values.identifiers import is_irdi
from fcd.values.text import name_key
from fcd.writers import csv_files
from fcd.writers.catalogue_values import Value, element_of, is_boolean
from fcd.writers.target import VERDICTS, Folder, ResultBatch, Target

_URN = "urn:iso:std:iso:ts:29002:-{}:ed-1:tech:xml-schema:{}"
_OPENING = f"""<?xml version="1.0" encoding="UTF-8"?>
<catalogue xmlns="{_URN.format(10, "catalogue")}"
    xmlns:val="{_URN.format(10, "value")}"
    xmlns:bas="{_URN.format(4, "basic")}">
"""
_WARNING = re.compile(rb"<\?fcd-warning (.*)\?>")
_WARNINGS_BYTES = 2**18
_TERMS_NAMED = 40
_GIVE_IRDIS = "name the columns by IRDIs, or give a vocabulary that has them (--from)"

Row = Mapping[str, Any]

NO_CLASS = "9999-FCD#01-UNCLASSIFIED#1"

_BMECAT_CLASS = re.compile(r"(?:product|article)_features/reference_feature_group_id2?")
_REFERENCE = ("reference_number", "organization_code", "organization_ref")
_ATTRIBUTES: dict[str, Callable[[str], bool]] = {
    "data_specification_ref": is_irdi,
    "created_view": is_irdi,
    "information_supplier_reference_string": bool,
    **dict.fromkeys(["is_proprietary", "is_dependent", "is_global_id", "is_model"], is_boolean),
}
_OWN_CLASSES = ("@class_ref", "class_ref")
# These have a place of their own in an item, so they need no IRDI.
_TERMS_OF_AN_ITEM = {
    *_OWN_CLASSES,
    "classification_ref",
    "@local_id",
    *(f"@{name}" for name in _ATTRIBUTES),
    *(f"reference/@{name}" for name in _REFERENCE),
}


class ResultWriter:
    def __init__(self, target: Target) -> None:
        self._items = _ItemBuilder(target.columns, target.message.parties)
        if self._items.nameless and not self._items.properties:
            cause = "a catalogue names each property by its IRDI, and no term has one"
            raise NotInXmlError(f"{cause} ({_listed(self._items.nameless)}); {_GIVE_IRDIS}")
        self._files = {verdict: target.folder.open(f"{verdict}.xml") for verdict in VERDICTS}
        self._tables = csv_files.ResultWriter(target)
        for file in self._files.values():
            file.write(_OPENING.encode())

    def write(self, batch: ResultBatch) -> None:
        self._tables.write(batch)
        for row in batch.records.iter_rows(named=True):
            verdict = "passed" if row[PASSED] else "quarantined"
            self._files[verdict].write(self._items.item(row).encode())

    def finish(self, report: Report) -> None:
        self._tables.finish(report)
        warnings = self._warnings()
        report["warnings"] = [*report["warnings"], *warnings]
        # The catalogue travels on alone, so it says itself what it lacks.
        notes = "".join(f"<?fcd-warning {html.escape(each, quote=False)}?>\n" for each in warnings)
        for file in self._files.values():
            file.write(f"</catalogue>\n{notes}".encode())

    def _warnings(self) -> list[str]:
        items, warnings = self._items, []
        if items.nameless:
            cause = f"{count_of(len(items.nameless), 'term')} without an IRDI"
            lack = f"the catalogue lacks {cause}, which only the CSV files hold"
            warnings.append(f"{lack}: {_listed(items.nameless)}; {_GIVE_IRDIS}")
        if items.incomplete:
            lack = "the catalogue has no place for some values, which only the CSV files hold"
            warnings.append(f"{lack}: {_listed(list(items.incomplete))}")
        if items.has_unclassified:
            cause = f"items without a class have the stand-in {NO_CLASS}"
            warnings.append(f"{cause}; give its IRDI in a column or a derived term class_ref")
        return warnings


def fetch(download: Callable[[str, IO[bytes]], object], folder: Folder) -> list[str]:
    """Get these files from a server, and return the warnings that the catalogues end with."""
    warnings: list[str] = []
    for verdict in VERDICTS:
        with tempfile.TemporaryFile() as copy:
            download(f"{verdict}.xml", copy)
            copy.seek(max(0, copy.tell() - _WARNINGS_BYTES))
            warnings += (html.unescape(each.decode()) for each in _WARNING.findall(copy.read()))
            copy.seek(0)
            shutil.copyfileobj(copy, folder.open(f"{verdict}.xml"))
        download(f"{verdict}.csv", folder.open(f"{verdict}.csv"))
    return list(dict.fromkeys(warnings))


def _listed(names: Sequence[str]) -> str:
    return some_of([visible(name, 200) for name in names], _TERMS_NAMED)


@dataclass
class _Property:
    column: Column
    opening: str
    type: str | None
    has_decimal_comma: bool
    details: dict[str, Column] = field(default_factory=dict)
    """These columns lie under the property, as its `@unit` does."""


class _ItemBuilder:
    """The builder turns records into a catalogue's items, and notes all that finds no place."""

    def __init__(self, columns: Sequence[Column], parties: Sequence[Party]) -> None:
        self._named = {name_key(each.name): each for each in columns}
        found = (_property_of(each, parties) for each in columns)
        self.properties = {name_key(each.column.name): each for each in found if each}
        self._classes = [
            name for name in self._named if name in _OWN_CLASSES or _BMECAT_CLASS.fullmatch(name)
        ]
        self._ids: set[str] = set()
        self.nameless: list[str] = []
        """These terms have no IRDI."""
        for key, column in self._named.items():
            owner, _, attribute = key.rpartition("/@")
            if owner in self.properties and key not in self.properties:
                self.properties[owner].details[attribute] = column
            elif key not in self.properties and key not in _TERMS_OF_AN_ITEM:
                self.nameless.append(column.name)
        self.incomplete: dict[str, None] = {}
        """These terms have a value that the schema has no place for."""
        self.has_unclassified = False

    def item(self, row: Row) -> str:
        lines = [*self._classifications(row), *self._references(row)]
        for each in self.properties.values():
            if row[each.column.key] or any(row[details.key] for details in each.details.values()):
                lines += self._property_value(each, row)
        inside = "".join(f"    {line}\n" for line in lines)
        opening = f'<item class_ref="{self._class(row)}"{self._attributes(row)}>'
        return f"  {opening}\n{inside}  </item>\n"

    def _class(self, row: Row) -> str:
        for name in self._classes:
            is_own = name in _OWN_CLASSES
            texts = self._own(row, name, is_irdi if is_own else bool)
            if found := [text for text in texts if text and is_irdi(text)]:
                if is_own and found[1:]:
                    self.incomplete[self._named[name].name] = None
                return found[0]
        self.has_unclassified = True
        return NO_CLASS

    def _attributes(self, row: Row) -> str:
        given = ""
        for name, is_valid in {"local_id": self._is_new_id, **_ATTRIBUTES}.items():
            first, *others = self._own(row, f"@{name}", is_valid) or [None]
            given += f' {name}="{escaped(first)}"' if first else ""
            if any(others):
                self.incomplete[self._named[f"@{name}"].name] = None
        return given

    def _is_new_id(self, text: str) -> bool:
        is_new = text not in self._ids and bool(re.fullmatch(r"[A-Za-z_][\w.-]*", text, re.ASCII))
        self._ids.add(text)
        return is_new

    def _classifications(self, row: Row) -> Iterator[str]:
        for irdi in filter(None, self._own(row, "classification_ref", is_irdi)):
            yield f"<classification_ref>{irdi}</classification_ref>"

    def _references(self, row: Row) -> Iterator[str]:
        lists = [
            self._own(row, f"reference/@{name}", is_irdi if name.endswith("_ref") else bool)
            for name in _REFERENCE
        ]
        for number, *organization in zip_longest(*lists):
            given = zip(_REFERENCE, [number or "", *organization], strict=True)
            attributes = [f' {name}="{escaped(text)}"' for name, text in given if text is not None]
            if number or any(organization):
                yield f"<reference{''.join(attributes)}/>"

    def _property_value(self, each: _Property, row: Row) -> list[str]:
        is_exact = each.column.has_exact and row[each.column.exact_key]
        kind = each.type or ("" if is_exact else None)
        has_comma = each.has_decimal_comma and not is_exact
        details = {name: self._texts(row, column) for name, column in each.details.items()}
        values = []
        for text, *others in zip_longest(self._texts(row, each.column), *details.values()):
            given = {name: other for name, other in zip(details, others, strict=True) if other}
            values.append(Value(text, given, kind, has_comma))
        is_filled = any(value.text for value in values)
        lines = [f"{each.opening}{element_of(values)}</property_value>"] if is_filled else []
        self.incomplete |= {
            each.details[name].name: None for value in values for name in value.details
        }
        return lines

    def _own(self, row: Row, name: str, is_valid: Callable[[str], bool]) -> list[str | None]:
        return self._texts(row, self._named[name], is_valid) if name in self._named else []

    def _texts(
        self, row: Row, column: Column, is_valid: Callable[[str], bool] = bool
    ) -> list[str | None]:
        texts: list[str | None] = []
        given = (row[column.key] or []) if column.repeated else [row[column.key]]
        for text in given:
            fits = bool(text) and not NOT_IN_XML.search(text) and is_valid(text)
            texts.append(text if fits else None)
            if text and not fits:
                self.incomplete[column.name] = None
        return texts


def _property_of(column: Column, parties: Sequence[Party]) -> _Property | None:
    """Make a property of a column whose concept or name is an IRDI, or a path of them."""
    paths = (name.strip().split("/") for name in (column.concept or "", column.name))
    path = next((steps for steps in paths if all(map(is_irdi, steps))), None)
    if path is None:
        return None
    outer = f' subitem_path_property_ref="{" ".join(path[:-1])}"' if path[1:] else ""
    kind, has_comma = _reading_of(column, parties)
    return _Property(column, f'<property_value property_ref="{path[-1]}"{outer}>', kind, has_comma)


def _reading_of(column: Column, parties: Sequence[Party]) -> tuple[str | None, bool]:
    """Give the type that the rules give a column, and whether it has decimal commas.

    It has no type where its values are spelt otherwise than the catalogue's schema reads them.
    """
    kind, has_comma, terms = None, False, [name_key(column.name)]
    for rules in (party.rules for party in parties):
        own = [rule for rule in rules.rules if list(map(name_key, rule.names)) == terms]
        decimal = next((rule.decimal for rule in own if rule.decimal), rules.decimal)
        has_comma |= decimal == ","
        if decimal == "," or rules.date_format or any(rule.date_format for rule in own):
            continue
        if typing := [rule for rule in own if "type" in rule.settings and not rule.when]:
            kind = typing[0].settings["type"].text().strip().lower()
    return kind, has_comma
