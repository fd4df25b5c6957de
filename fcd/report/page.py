"""`report.html` is one page that loads nothing and runs nothing."""

import sys
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path, PurePath

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined, Template
from jinja2.bccache import Bucket

from fcd.report import wording
from fcd.report.model import Report
from fcd.rules.model import NotRun
from fcd.tables.skipped import skipped_in_words


class _BesideBytecode(FileSystemBytecodeCache):
    """This cache keeps the compiled page beside this module's bytecode, on the same terms.

    Compiling it would be a tenth of a small check's time.
    """

    def __init__(self) -> None:
        super().__init__(str(Path(cache_from_source(__file__)).parent))

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


@cache
def template() -> Template:
    environment = Environment(
        loader=PackageLoader("fcd.report"),
        bytecode_cache=_BesideBytecode(),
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
    return template().render(
        report=report,
        warnings=[warning for warning in report["warnings"] if not warning.endswith(listed)],
        not_run_line=wording.not_run_line(report),
        cleaning_line=wording.cleaning_line(report),
        answer_line=wording.answer_line(report),
        title=PurePath(report["provenance"]["input"]).name,
        headline=wording.headline(report),
        failing=wording.worst_first(report["checks"]),
        skipped=skipped_in_words(report["reading"]),
        reading=wording.how_it_was_read(report["reading"]),
    )
