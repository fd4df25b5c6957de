"""The page and the terminal put a report's figures and choices into the same words."""

from collections.abc import Iterable, Mapping
from typing import Any

from fcd.errors import count_of
from fcd.report.model import CheckReport, Report
from fcd.scoring.repairable import COUNTED_IN_FULL

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", "": "one column"}
_SAFETIES = {"safe": "safe", "fix": "by fixes", "suggested": "suggested"}


def percent(share: float | None, decimals: int = 1) -> str:
    """Spell a share, but never as 100 for nearly all, nor as 0 for nearly none."""
    if share is None:
        return "none"
    step = 10**-decimals
    if 0 < share < step:
        return f"<{step:.{decimals}f}%"
    if share in (0, 100):
        return f"{share:.0f}%"
    return f"{min(share, 100 - step):.{decimals}f}%"


def share_of(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0


def worst_first(checks: Iterable[CheckReport]) -> list[CheckReport]:
    """List the checks that failed at all, those with the most failures first."""
    return sorted((check for check in checks if check["failed"]), key=lambda c: -c["failed"])


def headline(report: Report) -> str:
    records = count_of(report["records"], "record")
    if not report["records"]:
        deleted = report["reading"].get("deletions")
        return f"The data set has {'only deletions' if deleted else 'no records'}"
    if report["dataset"]:
        return f"The data set is held back as a whole, with its {records}"
    if not report["quarantined"]:
        return f"Every record passed: {report['passed']:,} of {report['records']:,}"
    if not report["passed"]:
        return f"No record passed: {report['quarantined']:,} quarantined"
    return f"{report['passed']:,} of {records} passed, {report['quarantined']:,} quarantined"


def not_run_line(report: Report) -> str:
    count = len(report["not_run"])
    return f"{count_of(count, 'rule')} {'was' if count == 1 else 'were'} not run"


def cleaning_line(report: Report, means: str = "--clean") -> str:
    """Say what cleaning has changed, or what it would mend if the reader used this means."""
    if repairable := report.get("repairable"):
        failures = count_of(sum(check["failed"] for check in report["checks"]), "failure")
        about = "about " if report["records"] > COUNTED_IN_FULL else ""
        return f"{means} would mend {about}{repairable:,} of the {failures}."
    if (cleaning := report.get("cleaning")) is None:
        return ""
    counts = {safety: count for safety, count in cleaning["changes"].items() if count}
    if not counts:
        return "Cleaning found nothing to change."
    kinds = ", ".join(f"{count:,} {_SAFETIES[safety]}" for safety, count in counts.items())
    cells, records = count_of(sum(counts.values()), "value"), cleaning["records"]
    levels = (percent(cleaning[key], 2) for key in ("completeness_as_sent", "accuracy_as_sent"))
    as_sent = "As sent, completeness was {} and accuracy {}.".format(*levels)
    return f"Cleaning changed {cells} in {count_of(records, 'record')} ({kinds}). {as_sent}"


def answer_line(report: Report) -> str:
    """Say what became of an answer to a request. Of any other report there is nothing to say."""
    if "left_out" not in report:
        return ""
    records, terms = report["left_out"]["records"], report["left_out"]["terms"]
    line = "Nothing was left out of the answer."
    if records or terms:
        counts = f"{count_of(records, 'record')} and {count_of(terms, 'term')}"
        line = f"Left out, as not asked for: {counts}."
    if (is_tested := report.get("condition_tested")) is not None:
        line += f" The request's condition was {'tested' if is_tested else 'not tested'}."
    return line


def how_it_was_read(reading: Mapping[str, Any]) -> str:
    words = [str(reading[key]) for key in ("compression", "format") if key in reading]
    words += [str(reading[key]) for key in ("preset", "message_type", "encoding") if key in reading]
    if (delimiter := reading.get("delimiter")) is not None:
        words.append(_DELIMITERS.get(str(delimiter), f"delimiter '{delimiter}'"))
    words += [f"{key} {reading[key]}" for key in ("sheet", "record", "table") if reading.get(key)]
    if sheets := reading.get("sheets"):
        words.append(count_of(sheets - 1, "more sheet"))
    if "header_row" in reading:
        row = reading["header_row"]
        words.append(f"header in row {row}" if row else "no header")
    if empty := reading.get("empty_rows"):
        words.append(f"{count_of(int(empty), 'empty row')} skipped")
    if skipped := reading.get("skipped_rows"):
        words.append(count_of(skipped, "skipped row"))
    if deleted := reading.get("deletions"):
        words.append(count_of(int(deleted), "deletion"))
    return ", ".join(words)


def visible(text: str, longest: int) -> str:
    """Show a value on one line, with its invisible characters spelt out."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: longest + 1])
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"
