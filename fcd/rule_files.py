"""Rule sets in files, and the reference lists that lie beside them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fcd.checks.parse import FindList, parse_rules
from fcd.errors import InputError, RuleError, count_of, suggest
from fcd.expressions.steps import spread
from fcd.readers import read_table
from fcd.readers.encoding import decode
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.rules.document import Node, Plain
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule, RuleSet
from fcd.rules.yaml_text import read_yaml
from fcd.values.text import name_key

_LONG_DOCUMENT = 20_000


def load_rules(
    rules: str | Path | Mapping[str, Any], find_other: FindList | None = None
) -> RuleSet:
    """Read a YAML or JSON rule file, or a dict, with every list that it names.

    `find_other` is asked for a list that is no file.
    """
    if isinstance(rules, Mapping):
        document, folder = Node.of(rules), Path()
    else:
        document, folder = read_document(Source.at(rules)), Path(rules).parent
    warnings: list[str] = []

    def find(source: Node, rule: Rule) -> ReferenceList | None:
        found = _list_in_file(folder, source, rule, warnings)
        return found or (find_other(source, rule) if find_other else None)

    return replace(parse_rules(document, find), warnings=tuple(dict.fromkeys(warnings)))


def read_document(source: Source) -> Node:
    text = decode(source).whole()
    # YAML's parser takes JSON too, and knows each line, but needs seconds for a long list.
    if len(text) > _LONG_DOCUMENT and text.startswith('{"'):
        with suppress(ValueError, RecursionError):
            return Node.of(json.loads(text, parse_float=str, parse_int=str), source.place)
    return read_yaml(text, source.name)


def portable_document(rules: str | Path | Mapping[str, Any]) -> dict[str, Plain]:
    """The rules with their files' lists inline. Other lists are left for a server to find."""
    registered = set()

    def stand_in(source: Node, rule: Rule) -> ReferenceList:
        registered.add(source.text().strip())
        return ReferenceList.of([], len(rule.terms))

    loaded = load_rules(rules, stand_in)
    inline = {name: each for name, each in loaded.lists.items() if name not in registered}
    return replace(loaded, lists=inline).to_document()


def list_of_columns(
    rows: pl.DataFrame, source: Node, rule: Rule, warnings: list[str]
) -> ReferenceList:
    """The columns of a table that a `source` asks for: after its `#`, else by the rule's terms."""
    is_explicit, wanted = "#" in source.text(), _wanted(source, rule)
    names = {name_key(name): name for name in rows.columns}
    absent = [name for name in wanted if name_key(name) not in names]
    if not absent:
        columns = [rows.get_column(names[name_key(name)]) for name in wanted]
    elif not is_explicit and rows.width == len(wanted):
        header = ",".join(rows.columns)
        cause = f"the list's first row is taken as its header; to say so, add #{header}"
        warnings.append(source.place.describe(cause))
        columns = rows.get_columns()
    else:
        cause = f"the list has {count_of(rows.width, 'column')}, but no '{absent[0]}'"
        advice = "" if is_explicit else "; name the column after a #"
        raise source.error(f"{cause}{suggest(absent[0], rows.columns)}{advice}")
    found = ReferenceList(spread(pl.DataFrame({str(n): each for n, each in enumerate(columns)})))
    if found.rows.is_empty():
        raise source.error(f"the list {source.text()} is empty, so nothing could pass")
    return found


def _wanted(source: Node, rule: Rule) -> list[str]:
    named = source.text().strip().partition("#")[2]
    return [name.strip() for name in named.split(",")] if named else list(rule.names)


def _list_in_file(
    folder: Path, source: Node, rule: Rule, warnings: list[str]
) -> ReferenceList | None:
    path, wanted = folder / source.text().strip().partition("#")[0], _wanted(source, rule)
    if not (path.suffix or path.is_file()):
        return None
    options = ReadOptions(expected_terms=frozenset(map(name_key, wanted)))
    if path.suffix.lower() == ".txt" and "#" not in source.text() and len(wanted) == 1:
        options = ReadOptions(format="csv", delimiter="", columns=tuple(wanted))
    try:
        table = read_table(Source.at(path), options)
    except InputError as error:
        raise RuleError(f"the list {error}", source.place) from error
    warnings += table.warnings
    if table.shape.has_surplus:
        raise source.error(f"the list {path} has rows with more cells than columns")
    return list_of_columns(table.collect(), source, rule, warnings)
