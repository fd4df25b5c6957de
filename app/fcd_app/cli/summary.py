"""A report is printed in a few lines: verdict, levels, the worst checks, and the files written."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fcd.checks.kind import Dimension
from fcd.errors import count_of
from fcd.files import AnyPath
from fcd.report.model import CheckReport, Report
from fcd.report.wording import (
    answer_line,
    cleaning_line,
    headline,
    how_it_was_read,
    not_run_line,
    percent,
    share_of,
    visible,
    worst_first,
)
from fcd.tables.skipped import skipped_in_words
from fcd_app.cli.terminal import printing

_CHECKS_SHOWN = 8
_EXAMPLES_SHOWN = 3
_WIDTH_OFF_A_TERMINAL = 110


@printing()
def print_summary(report: Report, folder: AnyPath | None) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_OFF_A_TERMINAL
    name = Text(visible(report["provenance"]["input"], 200), "bold")
    if reading := how_it_was_read(report["reading"]):
        name = Text.assemble(name, " ", (f"({reading})", "dim"))
    console.print(name, soft_wrap=True)
    colour = "red" if report["dataset"] else "yellow" if report["quarantined"] else "green"
    console.print(headline(report), style=f"bold {colour}")
    for limit in report["dataset"]:
        console.print(visible(f"{limit['id']}: {limit['reason']}", 500), style="red")
    console.print(_levels(report))
    if line := cleaning_line(report):
        console.print(line)
    if line := answer_line(report):
        console.print(line, style="yellow" if report.get("condition_tested") is False else None)
    _print_unchecked(console, report)

    failing = worst_first(report["checks"])
    if failing:
        console.print()
        console.print(_worst_checks(failing[:_CHECKS_SHOWN], report["records"]))
    if others := failing[_CHECKS_SHOWN:]:
        console.print(f"and {count_of(len(others), 'more failing check')}", style="dim")
    if not report["checks"]:
        console.print("No checks were run; --rules names a rule file.", style="dim")
    console.print()
    if folder is None:
        console.print("Nothing was written; --out DIR keeps the records and the report.")
    else:
        console.print(f"Written to {folder}: {', '.join(report['files'])}", soft_wrap=True)


def _print_unchecked(console: Console, report: Report) -> None:
    if line := skipped_in_words(report["reading"], most=5):
        console.print(visible(line, 1000), soft_wrap=True)
    if report["not_run"]:
        names = visible(", ".join(rule["id"] for rule in report["not_run"]), 300)
        console.print(f"{not_run_line(report)}: {names}", style="yellow")


def _levels(report: Report) -> Text:
    levels = {"completeness": report["completeness"], "accuracy": report["accuracy"]}
    levels |= {name: rate for name, rate in report["pass_rates"].items() if rate is not None}
    return Text("   ").join(
        Text.assemble(f"{name.capitalize()} ", (percent(level, 2), "bold"))
        for name, level in levels.items()
    )


def _worst_checks(checks: list[CheckReport], records: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Check", overflow="fold")
    table.add_column("Failed", justify="right", no_wrap=True)
    table.add_column("Share", justify="right", no_wrap=True)
    table.add_column("Why, and examples", overflow="fold")
    for check in checks:
        label = visible(check["id"], 60) + (" (warn)" if check["severity"] == "warn" else "")
        share = percent(share_of(check["failed"], records))
        table.add_row(Text(label), f"{check['failed']:,}", share, _explanation(check))
    return table


def _explanation(check: CheckReport) -> Text:
    if not check["examples"]:
        return Text("only in withheld records", "dim")
    first, shown = check["examples"][0], check["examples"]
    if check["dimension"] == Dimension.ACCURACY:  # such a check may fail for different reasons
        shown = [each for each in shown if each["reason"] == first["reason"]]
    examples = [
        f"row {example['row']}"
        + (f' "{visible(example["value"], 24)}"' if example["value"] else "")
        for example in shown[:_EXAMPLES_SHOWN]
    ]
    reason = visible(first["reason"], 160)
    return Text.assemble(reason, "\n", (", ".join(examples), "dim"))
