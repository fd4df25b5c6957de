"""What the records of a table have in common, and the rules that say so."""

from pathlib import PurePath

from fcd.profiling.columns import profile_column
from fcd.profiling.dependencies import Groups
from fcd.profiling.keys import candidate_keys
from fcd.profiling.model import FORMAT_VERSION, Profile
from fcd.profiling.rule_file import left_out_note, rule_document, rule_file
from fcd.profiling.sample import take_sample
from fcd.profiling.width import MOST_COLUMNS, fullest_columns
from fcd.progress import Progress, silent
from fcd.tables.table import Table

__all__ = ["Profile", "profile_table", "rule_file"]


def profile_table(
    table: Table,
    name: str,
    *,
    sample_size: int | None = None,
    max_columns: int | None = None,
    progress: Progress = silent,
) -> Profile:
    """The same table always gives the same profile. `name` is the input's."""
    chosen = fullest_columns(table, max_columns or MOST_COLUMNS)
    sample = take_sample(table, chosen, sample_size, progress)
    groups = Groups(sample.records)
    columns = {}
    for done, column in enumerate(chosen):
        progress("Profiling", done / len(chosen))
        columns[column] = profile_column(column, sample, groups)
    profile = Profile(
        format_version=FORMAT_VERSION,
        input=name,
        records=sample.total,
        sampled=sample.records.height if sample.is_partial else None,
        reading=dict(table.reading),
        warnings=list(table.warnings),
        columns=list(columns.values()),
        columns_left_out=[each.name for each in table.shape.columns if each not in columns],
        columns_not_compared=[each.name for each in chosen if each.key in groups.not_compared],
        keys=candidate_keys(table, sample, columns),
        dependencies=groups.dependencies(columns),
        rules={},
    )
    if profile["columns_left_out"]:
        profile["warnings"].append(f"{name}: {left_out_note(profile)}")
    profile["rules"] = rule_document(profile, PurePath(name).stem)
    return profile
