"""`report.html`: one page that loads nothing and runs nothing."""

from functools import cache
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fcd.report import wording
from fcd.report.model import Report
from fcd.rules.model import NotRun


@cache
def page_template() -> Template:
    environment = Environment(
        loader=PackageLoader("fcd.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "share_of": wording.share_of,
        "visible": wording.visible,
        "number": "{:,}".format,
    }
    return environment.get_template("report.html")


def render_page(report: Report) -> str:
    # The rules that were not run have a section of their own.
    listed = tuple(NotRun(rule["id"], rule["reason"]).warning for rule in report["not_run"])
    return page_template().render(
        report=report,
        warnings=[warning for warning in report["warnings"] if not warning.endswith(listed)],
        not_run_line=wording.not_run_line(report),
        title=PurePath(report["provenance"]["input"]).name,
        headline=wording.headline(report),
        failing=wording.worst_first(report["checks"]),
        reading=wording.how_it_was_read(report["reading"]),
    )
