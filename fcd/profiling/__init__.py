"""What the records of a table have in common, and the rules that say so."""

from pathlib import PurePath

from fcd.profiling.columns import profile_column
from fcd.profiling.dependencies import Groups
from fcd.profiling.keys import candidate_keys
from fcd.profiling.model import FORMAT_VERSION, Profile
from fcd.profiling.rule_file import rule_document, rule_file
from fcd.profiling.sample import take_sample
from fcd.progress import Progress, silent
from fcd.tables.table import Table

__all__ = ["Profile", "profile_table", "rule_file"]


def profile_table(
    table: Table, name: str, *, sample_size: int | None = None, progress: Progress = silent
) -> Profile:
    """The same table always gives the same profile. `name` is the input's."""
    sample = take_sample(table, sample_size, progress)
    groups = Groups(sample.records)
    columns = {}
    for done, column in enumerate(table.shape.columns):
        progress("Profiling", done / len(table.shape.columns))
        columns[column] = profile_column(column, sample, groups)
    profile = Profile(
        format_version=FORMAT_VERSION,
        input=name,
        records=sample.total,
        sampled=sample.records.height if sample.is_partial else None,
        reading=dict(table.reading),
        warnings=list(table.warnings),
        columns=list(columns.values()),
        keys=candidate_keys(table, sample, columns),
        dependencies=groups.dependencies(columns),
        rules={},
    )
    profile["rules"] = rule_document(profile, PurePath(name).stem)
    return profile
