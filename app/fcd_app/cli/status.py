"""The exit status of a command that reports on records."""

from fcd.report.model import Report
from fcd_app.cli.terminal import Exit


def exit_for(report: Report) -> Exit:
    if report["dataset"]:
        return Exit.DATASET_HELD
    return Exit.QUARANTINED if report["quarantined"] else Exit.PASSED
