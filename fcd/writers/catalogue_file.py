"""`passed.xml` and `quarantined.xml`: ISO 29002-10 catalogues.

A catalogue has no place for levels, findings, or a term without an IRDI. So the CSV files are
written beside it, with the same records in the same order.
"""

import html
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from typing import IO

from fcd.errors import NotInXmlError, count_of, some_of
from fcd.report.model import Report
from fcd.report.wording import visible
from fcd.tables.table import PASSED
from fcd.writers import csv_files
from fcd.writers.catalogue_items import NO_CLASS, Items
from fcd.writers.target import VERDICTS, Folder, ResultBatch, Target

_URN = "urn:iso:std:iso:ts:29002:-{}:ed-1:tech:xml-schema:{}"
_OPENING = f"""<?xml version="1.0" encoding="UTF-8"?>
<catalogue xmlns="{_URN.format(10, "catalogue")}"
    xmlns:val="{_URN.format(10, "value")}"
    xmlns:bas="{_URN.format(4, "basic")}">
"""
_WARNING = re.compile(rb"<\?fcd-warning (.*)\?>")
_WARNINGS_BYTES = 2**18
_TERMS_NAMED = 40
_GIVE_IRDIS = "name the columns by IRDIs, or give a vocabulary that has them (--from)"


class ResultWriter:
    def __init__(self, target: Target) -> None:
        self._items = Items(target.columns, target.message.parties)
        if self._items.nameless and not self._items.properties:
            cause = "a catalogue names each property by its IRDI, and no term has one"
            raise NotInXmlError(f"{cause} ({_listed(self._items.nameless)}); {_GIVE_IRDIS}")
        self._files = {verdict: target.folder.open(f"{verdict}.xml") for verdict in VERDICTS}
        self._tables = csv_files.ResultWriter(target)
        for file in self._files.values():
            file.write(_OPENING.encode())

    def write(self, batch: ResultBatch) -> None:
        self._tables.write(batch)
        for row in batch.records.iter_rows(named=True):
            verdict = "passed" if row[PASSED] else "quarantined"
            self._files[verdict].write(self._items.item(row).encode())

    def finish(self, report: Report) -> None:
        self._tables.finish(report)
        warnings = self._warnings()
        report["warnings"] = [*report["warnings"], *warnings]
        # The catalogue travels on alone, so it says itself what it lacks.
        notes = "".join(f"<?fcd-warning {html.escape(each, quote=False)}?>\n" for each in warnings)
        for file in self._files.values():
            file.write(f"</catalogue>\n{notes}".encode())

    def _warnings(self) -> list[str]:
        items, warnings = self._items, []
        if items.nameless:
            cause = f"{count_of(len(items.nameless), 'term')} without an IRDI"
            lack = f"the catalogue lacks {cause}, which only the CSV files hold"
            warnings.append(f"{lack}: {_listed(items.nameless)}; {_GIVE_IRDIS}")
        if items.incomplete:
            lack = "the catalogue has no place for some values, which only the CSV files hold"
            warnings.append(f"{lack}: {_listed(list(items.incomplete))}")
        if items.has_unclassified:
            cause = f"items without a class have the stand-in {NO_CLASS}"
            warnings.append(f"{cause}; give its IRDI in a column or a derived term class_ref")
        return warnings


def fetch(download: Callable[[str, IO[bytes]], object], folder: Folder) -> list[str]:
    """Get these files from a server, and return the warnings that the catalogues end with."""
    warnings: list[str] = []
    for verdict in VERDICTS:
        with tempfile.TemporaryFile() as copy:
            download(f"{verdict}.xml", copy)
            copy.seek(max(0, copy.tell() - _WARNINGS_BYTES))
            warnings += (html.unescape(each.decode()) for each in _WARNING.findall(copy.read()))
            copy.seek(0)
            shutil.copyfileobj(copy, folder.open(f"{verdict}.xml"))
        download(f"{verdict}.csv", folder.open(f"{verdict}.csv"))
    return list(dict.fromkeys(warnings))


def _listed(names: Sequence[str]) -> str:
    return some_of([visible(name, 200) for name in names], _TERMS_NAMED)
