"""Rule sets in files, and the reference lists that lie beside them."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from fcd.checks.parse import parse_rules
from fcd.errors import InputError, RuleError, count_of, suggest
from fcd.expressions.steps import spread
from fcd.readers import read_table
from fcd.readers.encoding import decode
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule, RuleSet
from fcd.rules.yaml_text import read_yaml
from fcd.values.text import name_key


def load_rules(path: str | Path) -> RuleSet:
    """Read a YAML or JSON rule file, with every list that it names."""
    source = Source.at(path)
    return rules_with_files(read_yaml(decode(source).whole(), source.name), Path(path).parent)


def rules_with_files(document: Node, folder: Path) -> RuleSet:
    """Parse a rule document whose `source` files are relative to `folder`."""
    finder = _ListFinder(folder)
    rules = parse_rules(document, finder.find)
    return replace(rules, warnings=tuple(dict.fromkeys(finder.warnings)))


class _ListFinder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.warnings: list[str] = []

    def find(self, source: Node, rule: Rule) -> ReferenceList | None:
        file, _, named = source.text().strip().partition("#")
        path = self._folder / file
        if not (path.suffix or named or path.is_file()):
            return None
        wanted = [name.strip() for name in named.split(",")] if named else list(rule.names)
        options = ReadOptions(expected_terms=frozenset(map(name_key, wanted)))
        if path.suffix.lower() == ".txt" and not named and len(wanted) == 1:
            options = ReadOptions(format="csv", delimiter="", columns=tuple(wanted))
        try:
            table = read_table(Source.at(path), options)
        except InputError as error:
            raise RuleError(f"the list {error}", source.place) from error
        self.warnings += table.warnings
        if table.shape.has_surplus:
            raise source.error(f"the list {path} has rows with more cells than columns")
        rows = self._columns(table.collect(), wanted, source, is_explicit=bool(named))
        found = ReferenceList(spread(rows))
        if found.rows.is_empty():
            raise source.error(f"the list {path} is empty, so nothing could pass")
        return found

    def _columns(
        self, rows: pl.DataFrame, wanted: list[str], source: Node, *, is_explicit: bool
    ) -> pl.DataFrame:
        names = {name_key(name): name for name in rows.columns}
        absent = [name for name in wanted if name_key(name) not in names]
        if not absent:
            columns = [rows.get_column(names[name_key(name)]) for name in wanted]
        elif not is_explicit and rows.width == len(wanted):
            header = ",".join(rows.columns)
            cause = f"the list's first row is taken as its header; to say so, add #{header}"
            self.warnings.append(source.place.describe(cause))
            columns = rows.get_columns()
        else:
            cause = f"the list has {count_of(rows.width, 'column')}, but no '{absent[0]}'"
            advice = "" if is_explicit else "; name the column after a #"
            raise source.error(f"{cause}{suggest(absent[0], rows.columns)}{advice}")
        return pl.DataFrame({str(position): each for position, each in enumerate(columns)})
