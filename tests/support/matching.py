"""Small tables for matching, written as lines of cells between bars."""

import random

import polars as pl

from fcd.matching import match_records
from fcd.matching.learning import learn_settings
from fcd.matching.records import ALONE, SOURCE, Records, with_identities
from fcd.rules.document import Node
from fcd.rules.match import parse_match


def records_of(header, lines, sources=None, alone=()):
    terms = tuple(cell.strip() for cell in header.split("|"))
    rows = [[cell.strip() for cell in line.split("|")] for line in lines]
    keys = [f"c{position}" for position in range(len(terms))]
    frame = pl.DataFrame(rows, dict.fromkeys(keys, pl.String), orient="row").with_columns(
        pl.Series(SOURCE, sources or ["a"] * len(rows)),
        pl.Series(ALONE, [row in alone for row in range(len(rows))]),
    )
    return Records(terms, with_identities(frame, keys))


def matched(header, lines, settings=None, sources=None, same=(), different=()):
    alone = {row for pair in (*same, *different) for row in pair}
    records = records_of(header, lines, sources, alone)
    complete = learn_settings(records, parse_match(Node.of(settings or {})))
    return match_records(records, complete, same, different)


def groups_of(matching):
    """Give the rows of each entity that has several."""
    groups = {}
    for row, entity in enumerate(matching.entity.tolist()):
        groups.setdefault(entity, []).append(row)
    return [rows for rows in groups.values() if len(rows) > 1]


def outcome_of(matching, one=0, other=1):
    """Give what a user is told of two records."""
    both = {matching.entity[one], matching.entity[other]}
    unsure, entity = matching.entities.unsure, matching.entities.entity
    asked = [{entity[a], entity[b]} for a, b in zip(unsure.left, unsure.right, strict=True)]
    return "same" if len(both) == 1 else "unsure" if both in asked else "different"


def made_up_words(count, seed=1):
    rng = random.Random(seed)
    return [
        "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aio") for _ in range(5)).title()
        for _ in range(count)
    ]
