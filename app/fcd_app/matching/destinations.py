"""A run's tables and settings take the place of an earlier run's, in a local folder or on HDFS."""

from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from fcd.files import AnyPath
from fcd.rules.match import MatchSettings
from fcd.writers.folder import OutputFolder
from fcd_app.matching.files import FILES, SETTINGS, TableWriter, rule_file
from fcd_app.matching.job import Job
from fcd_app.matching.local import Take

Run = Callable[[Take], tuple[MatchSettings, dict[str, Any]]]
"""Such a function matches, and gives the settings and the report."""


def names_in(folder: AnyPath) -> list[str]:
    """Name the results. On HDFS, each table is a folder of parts."""
    if isinstance(folder, Path):
        return list(FILES)
    return [name if name == SETTINGS else PurePath(name).stem for name in FILES]


def match_into(folder: AnyPath, job: Job, run: Run, rules: Path | None) -> dict[str, Any]:
    """Write the results, and give the report."""
    if not isinstance(folder, Path):
        from fcd.writers.hdfs_folder import HdfsTables

        with HdfsTables(folder, [name for name in names_in(folder) if name != SETTINGS]) as parts:
            settings, report = run(parts.start_writing())
            parts.publish_with({SETTINGS: rule_file(job.with_settings(settings)).encode()})
        return report
    # Rules that were edited in place give this result, and keep their comments.
    target = folder / SETTINGS
    is_in_place = rules is not None and target.exists() and target.samefile(rules)
    with OutputFolder(folder) as staged:
        settings, report = run(TableWriter(staged, job.layout).write)
        if not is_in_place:
            staged.open(SETTINGS).write(rule_file(job.with_settings(settings)).encode())
        staged.publish()
    return report
