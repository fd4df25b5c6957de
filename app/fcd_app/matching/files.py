"""The result's tables are written as CSV, and the settings as a rule file."""

from textwrap import indent
from typing import IO, Any

import polars as pl

from fcd.rules.model import RuleSet
from fcd.rules.yaml_writing import with_plain_scores, write_yaml, write_yaml_section
from fcd.values.formulas import is_held_for_one, with_guard
from fcd.values.spreadsheets import write_for_spreadsheets
from fcd.writers.target import Folder
from fcd_app.matching.layout import Layout

ENTITIES, GOLDEN, ORIGINS, REVIEW = "entities.csv", "golden.csv", "origins.csv", "review.csv"
SETTINGS = "match.yaml"
FILES = (ENTITIES, GOLDEN, ORIGINS, REVIEW, SETTINGS)

_COMMENTS = {
    "same": "From this score on, two records are one thing.",
    "unsure": "From this score on, a pair is left to a steward.",
    "columns": "For each source: a term, and its columns there. The others keep their names.",
    "terms": "These terms are compared, each by its kind. Several in one entry are one text.",
    "ignore": "These terms are not compared.",
    "candidates": "Two records are compared only if they meet one of these rules.",
    "duplicate_free": "No two records of one of these sources are the same thing.",
    "golden": "A value is chosen `by` these in turn. The terms of an entry come from one record.",
}


class TableWriter:
    """The writer takes each table whole, or in parts that come in their order."""

    def __init__(self, folder: Folder, layout: Layout) -> None:
        self._folder, self._files = folder, dict[str, IO[bytes]]()
        # A formula that is one value has failed its check. Joined values may make a new one.
        joined = (layout.terms[layout.keys.index(key)] for key in layout.joined)
        self._unchecked = {*joined, "dq_source", "dq_findings"}
        if not all(map(str.isidentifier, layout.terms)):
            self._unchecked.add("dq_evidence")

    def write(self, name: str, rows: pl.DataFrame) -> None:
        if is_first := name not in self._files:
            self._files[name] = self._folder.open(name)
        is_held = is_held_for_one(rows.get_column("dq_findings", default=pl.Series([""])))
        columns = rows.get_columns()
        for at, column in enumerate(columns):
            if column.dtype == pl.String and name != REVIEW:
                if name == ORIGINS or column.name in self._unchecked:
                    columns[at] = with_guard(column)
                elif is_held.any():
                    columns[at] = with_guard(column, is_held)
        guarded = pl.DataFrame(columns)
        guarded.columns = with_guard(pl.Series(rows.columns)).to_list()
        if name == REVIEW:
            write_for_spreadsheets(guarded, self._files[name], is_first=is_first)
        else:
            guarded.write_csv(self._files[name], include_header=is_first, batch_size=2**15)


def rule_file(rules: RuleSet) -> str:
    """Write the rules with their lists inline, so that the file works from any folder."""
    document, usual = rules.to_document(), RuleSet().to_document()
    match: Any = document.pop("match")
    rest = {key: value for key, value in document.items() if value != usual.get(key)}
    lines = ["# Edit these settings, and give this file to `fcd match` as --rules.", "match:"]
    for key, value in with_plain_scores(match).items():
        entry = write_yaml_section(value, key)
        lines.append(indent(f"# {_COMMENTS[key]}\n{entry}", "  "))
    return "\n".join(lines) + "\n" + ("\n" + write_yaml(rest) if rest else "")
