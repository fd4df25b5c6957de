"""Fuzzes a reader of `READERS`, or SQLite: python fuzz/readers.py FORMAT [libFuzzer's options]."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import atheris
from harness import fuzz
from seeds import seeds_for
from workbooks import PACKED, packed, unpacked

with atheris.instrument_imports(include=["fcd"], enable_loader_override=False):
    from fcd.limits import Limits
    from fcd.readers import READERS, read_table
    from fcd.readers.options import ReadOptions
    from fcd.readers.source import Source
    from fcd.readers.sql import read_database

    for module in walk_packages(import_module("fcd.readers").__path__, "fcd.readers."):
        import_module(module.name)

LIMITS = Limits(message_bytes=2**26, value_bytes=2**20, terms=5000, checks=5000)
TERMS = frozenset(["id", "iban", "t", "tags/name"])
# An input's length picks one, so that a saved input is the file itself.
CHOICES: list[dict[str, object]] = [
    {},
    {},
    {"expected_terms": TERMS},
    {"record": "items/*", "header_row": 2},
    {"record": "/", "encoding": "utf-8", "sheet": "*"},
    {"quote": "'", "escape": "\\"},
    {"quote": "", "delimiter": "||", "columns": ("a", "b")},
]
WORDS = [
    *('"', "\r\n", "\ufeff", "sep=", "dq_surplus", "null", "\\ud800", "[]", "{}", '"*"', '""'),
    *("Total", "*", "|", "---", "(2 rows)", "[kg]", '="', "\\N"),
    *("<![CDATA[", "]]>", "<!--", "-->", "&#0;", "<!ENTITY ", ' xml:id="a"', "<a/>", "<a>1</a>"),
    *("<FEATURE/>", "<one_of/>", "<composite_value><field/></composite_value>", "<set_value/>"),
]


DATABASE = """
    PRAGMA page_size = 512;
    CREATE TABLE t (id TEXT PRIMARY KEY, n REAL, b BLOB, "a/b", twice AS (n * 2));
    INSERT INTO t VALUES ('S1', 1.5, x'4445', 'Köln'), ('S2', 9e999, x'00ff', 7), ('', 2, NULL, '');
"""


def fuzz_sqlite() -> None:
    with closing(sqlite3.connect(":memory:")) as seed, tempfile.NamedTemporaryFile() as file:
        seed.executescript(DATABASE)

        def read(content: bytes) -> None:
            Path(file.name).write_bytes(content)
            url = f"sqlite:///{file.name}"
            read_database(url, table="t", query=None, expected_terms=TERMS).table.collect()

        fuzz("sqlite", read, [seed.serialize()], ["DEFAULT", "COLLATE", "dq_surplus", "VIEW"])


def main() -> None:
    name = sys.argv.pop(1) if sys.argv[1:] else ""
    if name == "sqlite":
        fuzz_sqlite()
        return
    if name not in READERS:
        sys.exit(f"name a format: {' '.join(READERS)} sqlite")

    def read(content: bytes) -> None:
        options = ReadOptions(name, limits=LIMITS, **CHOICES[len(content) % len(CHOICES)])
        whole = packed(content) if name in PACKED else content
        for _batch in read_table(Source("input", whole), options).batches():
            pass

    fuzz(name, read, map(unpacked, seeds_for(name)) if name in PACKED else seeds_for(name), WORDS)


if __name__ == "__main__":
    main()
