"""Release 0.1.0 stored findings as sentences. They become data again as they are read."""

import re

import polars as pl

from fcd.checks.parameters import PARAMETERS, Parameters
from fcd.values.text import map_distinct

_CLAUSE = (
    r"(?s)(: most have '(.*)'|(, and no value leads)"
    r"|: (?:record ([0-9]+)|(another record|a stored record of (?:this|(another)) feed))"
    r" has it too)$"
)


def findings_as_data(findings: pl.DataFrame) -> pl.DataFrame:
    if "message" not in findings.columns:
        return findings
    messages = findings["message"]
    reasons, clauses = messages.str.replace(_CLAUSE, ""), messages.str.extract(_CLAUSE)
    parameters = map_distinct(clauses, _parameters_of, pl.String())
    return findings.drop("message").hstack([reasons.alias("reason"), parameters.alias(PARAMETERS)])


def clashes_as_data(rulings: pl.DataFrame) -> pl.DataFrame:
    is_sentence = (pl.col("kind") == "clash") & pl.col("value").cast(pl.String).str.contains(
        "^[:,]"
    )
    sentences = rulings.select(pl.when(is_sentence).then(pl.col("value").cast(pl.String)))
    parameters = map_distinct(sentences.to_series(), _parameters_of, pl.String())
    return rulings.with_columns(value=pl.coalesce(parameters, "value"))


def _parameters_of(clause: str) -> str:
    match = re.match(_CLAUSE, clause)
    assert match
    _, most, tie, record, stored, elsewhere = match.groups()
    number, feed = int(record) if record else None, "" if elsewhere else None
    found = Parameters(most, bool(tie) or None, number, feed=feed, is_stored=bool(stored) or None)
    return found.to_json()
