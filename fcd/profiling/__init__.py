"""Profiling finds what the records of a table have in common, and suggests rules that say so."""

from pathlib import PurePath

from fcd.errors import some_of
from fcd.profiling.columns import profile_column
from fcd.profiling.dependencies import DependencyFinder
from fcd.profiling.keys import candidate_keys
from fcd.profiling.model import FORMAT_VERSION, Profile
from fcd.profiling.rule_file import left_out_note, rule_document, rule_file
from fcd.profiling.sample import MOST_COLUMNS, fullest_columns, take_sample
from fcd.profiling.sensitivity import holds_sensitive, maskings_of
from fcd.progress import Progress, silent, tracked
from fcd.tables.table import Column, Table

__all__ = ["Profile", "profile_table", "rule_file"]


def profile_table(
    table: Table,
    name: str,
    *,
    sample_size: int | None = None,
    max_columns: int | None = None,
    progress: Progress = silent,
    compares: bool = True,
) -> Profile:
    """Profile the input called `name`. The same table always gives the same profile.

    Unless it `compares` the columns, it finds no dependencies.
    """
    unnamed = [each for each in table.shape.columns if holds_sensitive(each.name)]
    fullest = fullest_columns(table, max_columns or MOST_COLUMNS)
    chosen = [each for each in fullest if each not in unnamed]
    sample = take_sample(table, chosen, sample_size, progress)
    finder = DependencyFinder(sample.records)
    columns = {}
    maskings = zip(chosen, maskings_of(chosen, sample), strict=True)
    for column, masking in tracked(maskings, len(chosen), "Profiling", progress):
        columns[column] = profile_column(column, sample, finder, masking)
    taken = {*columns, *unnamed}
    profile = Profile(
        format_version=FORMAT_VERSION,
        input=name,
        records=sample.total,
        sampled=sample.records.height if sample.is_partial else None,
        reading=dict(table.reading),
        warnings=[*table.warnings, *_of_unnamed(unnamed, name)],
        columns=list(columns.values()),
        columns_left_out=[each.name for each in table.shape.columns if each not in taken],
        columns_not_compared=[each.name for each in chosen if each.key in finder.not_compared],
        keys=candidate_keys(table, sample, columns),
        dependencies=finder.dependencies(columns) if compares else [],
        rules={},
    )
    if profile["columns_left_out"]:
        profile["warnings"].append(f"{name}: {left_out_note(profile)}")
    profile["rules"] = rule_document(profile, PurePath(name).stem)
    return profile


def _of_unnamed(columns: list[Column], name: str) -> list[str]:
    if not columns:
        return []
    numbers = some_of([str(each.position + 1) for each in columns], 3)
    cause = f"columns with a sensitive value for a name are left out: {numbers}"
    return [f"{name}: {cause}; if the file has no header, name them with --columns"]
