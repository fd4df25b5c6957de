"""Rule sets are read from files, with the reference lists that lie beside them.

A data contract becomes a rule document in `read_document`, so it is accepted wherever rules are.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fcd.checks.parse import FindList, parse_rules
from fcd.errors import InputError, Place, RuleError, count_of, suggest
from fcd.expressions.steps import spread
from fcd.readers import read_table
from fcd.readers.encoding import decode_unicode
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.rules.document import Node, Plain
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule, RuleSet
from fcd.rules.yaml_text import read_yaml
from fcd.tables.faults import first_misfit
from fcd.tables.skipped import with_skipped
from fcd.values.text import name_key

_CONTRACT_KEYS = {"apiVersion", "kind", "dataContractSpecification"}
_READING_OPTION = re.compile(
    r" --(?:encoding|delimiter|quote|escape|header-row|columns|sheet|record)\b"
)


def load_rules(
    rules: str | Path | Mapping[str, Any], find_other: FindList | None = None
) -> RuleSet:
    """Read a YAML or JSON rule file, a data contract or a dict, with every list that it names.

    `FILE#NAME` chooses one of a contract's objects. `find_other` is asked for a list that is no
    file. A contract's variables come from the environment, so a server must not call this for
    what a user has sent.
    """
    if isinstance(rules, Mapping):
        document, folder = _as_rules(Node.of(rules), None, os.environ), Path()
    else:
        path, chosen = split_choice(rules)
        document, folder = read_document(Source.at(path), chosen, os.environ), Path(path).parent
    warnings: list[str] = []

    def find(source: Node, rule: Rule) -> ReferenceList | None:
        found = _list_in_file(folder, source, rule, warnings)
        return found or (find_other(source, rule) if find_other else None)

    return replace(parse_rules(document, find), warnings=tuple(dict.fromkeys(warnings)))


def split_choice(rules: str | Path) -> tuple[str | Path, str | None]:
    """Give the file, and what follows its `#`. A file may have a `#` in its own name."""
    path, mark, chosen = str(rules).rpartition("#")
    if mark and Path(path).is_file() and not Path(rules).exists():
        return path, chosen
    return rules, None


def read_document(
    source: Source, chosen: str | None = None, variables: Mapping[str, str] | None = None
) -> Node:
    """Read a rule document, or a data contract's only or `chosen` object as one."""
    return _as_rules(read_yaml(decode_unicode(source).whole(), source.name), chosen, variables)


def _as_rules(document: Node, chosen: str | None, variables: Mapping[str, str] | None) -> Node:
    keys = document.value.keys() if isinstance(document.value, dict) else set()
    if keys & _CONTRACT_KEYS:
        from fcd.contracts import rules_of_contract  # most runs have no need of it

        return rules_of_contract(document, chosen, variables)
    if chosen is not None:
        raise document.error(
            f"'{chosen}' would name an object of a data contract, but this is none"
        )
    return document


def any_list(_source: Node, rule: Rule) -> ReferenceList:
    """Stand in for a list that only a server knows."""
    return ReferenceList.of([], len(rule.terms))


def portable_document(rules: str | Path | Mapping[str, Any]) -> dict[str, Plain]:
    """Give the rules with their files' lists inline. Other lists are left for a server to find."""
    registered = set()

    def stand_in(source: Node, rule: Rule) -> ReferenceList:
        registered.add(source.text().strip())
        return any_list(source, rule)

    loaded = load_rules(rules, stand_in)
    inline = {name: each for name, each in loaded.lists.items() if name not in registered}
    return replace(loaded, lists=inline).to_document()


def list_of_columns(
    rows: pl.DataFrame,
    source: Node,
    rule: Rule,
    warnings: list[str],
    bound: list[str] | None = None,
) -> ReferenceList:
    """Pick the columns that a `source` asks for: after its `#`, else by the rule's terms.

    `bound` names those of a rule that has been bound before.
    """
    is_explicit, wanted = "#" in source.text(), bound or _wanted(source, rule)
    names = {name_key(name): name for name in rows.columns}
    absent = [name for name in wanted if name_key(name) not in names]
    if not absent:
        columns = [rows.get_column(names[name_key(name)]) for name in wanted]
    elif not (is_explicit or bound) and rows.width == len(wanted):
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
        raise RuleError(_with_advice(f"the list {error}"), source.place) from error
    warnings += map(_with_advice, table.warnings)
    warnings += [Place(str(path)).describe(line) for line in with_skipped([], table.reading)]
    if misfit := first_misfit(table):
        raise source.error(f"the list {path} has rows that do not fit its columns: {misfit}")
    return list_of_columns(table.collect(), source, rule, warnings)


def _with_advice(message: str) -> str:
    """Add advice where a reader recommends an option, since those apply to the records alone."""
    if not _READING_OPTION.search(message):
        return message
    return (
        f"{message} (a rule file cannot give that option: "
        "register the list with `fcd lists add`, which takes it)"
    )
