"""Definitions in SQL files, such as migrations or a dump of a schema."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from pathlib import Path

from sqlglot import Dialect, exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from fcd.errors import InputError, Place
from fcd.readers.encoding import decode
from fcd.readers.source import Source
from fcd_120.sql_views import verbatim
from fcd_120.sql_views.definitions import Columns, Definition, Definitions, parsed
from fcd_120.sql_views.naming import Naming

# What stands in dumps and is no SQL: psql's commands and data, and mysqldump's disguises.
_COPIED_DATA = re.compile(r"^COPY .* FROM stdin;\r?\n(?s:.*?)^\\\.", re.MULTILINE)
_PSQL_COMMAND = re.compile(r"^\\.*", re.MULTILINE)
_FOR_MYSQL_ONLY = re.compile(r"/\*!\d{5} ?(.*?)\*/", re.DOTALL)
_BATCH_END = re.compile(r"^GO[ \t\r]*$", re.MULTILINE | re.IGNORECASE)
_MYSQL_OPTIONS = re.compile(r"\b(ALGORITHM|DEFINER) ?= ?\S+|SQL SECURITY \w+", re.IGNORECASE)
_CLOSING_OPTION = re.compile(
    r"\bWITH\s+((LOCAL\s+|CASCADED\s+)?CHECK\s+OPTION|(NO\s+)?DATA|READ\s+ONLY)\s*$", re.IGNORECASE
)
_OTHER_OBJECTS = {"FUNCTION", "PROCEDURE", "TRIGGER", "INDEX", "RULE", "POLICY", "PUBLICATION"}


def of_files(locations: Sequence[str], naming: Naming, dialect: str) -> Definitions:
    """In their order: a later definition replaces an earlier one, and DROP removes it."""
    script = _Script(naming, dialect)
    for location in locations:
        is_folder = Path(location).is_dir()
        for file in sorted(Path(location).rglob("*.sql")) if is_folder else [Path(location)]:
            source = Source.at(str(file))
            script.read(decode(source).whole() if source.size else "", source.name)
    return script.found


class _Script:
    def __init__(self, naming: Naming, dialect: str) -> None:
        self._naming, self._dialect = naming, dialect
        self._language = Dialect.get_or_raise(dialect)
        self.found = Definitions(naming.namespace, dialect)

    def read(self, text: str, file: str) -> None:
        text = _as_sql(text, self._dialect)
        try:
            tokens = self._language.tokenize(text)
        except TokenError as error:
            raise InputError("a quote or a comment is not closed", Place(file)) from error
        for statement in _statements(tokens):
            subject = _subject_of(statement)
            sql = text[statement[0].start : statement[-1].end + 1]
            try:
                if subject:
                    self._take(sql, subject, Place(file, statement[0].line))
            except InputError as error:
                if subject == "VIEW":  # a table can do without its columns
                    self.found.unread.append(error)

    def _take(self, sql: str, subject: str, place: Place) -> None:
        head, view, rest = re.split(r"(?i)\b(VIEW|TABLE|USE)\b", sql, maxsplit=1)
        plain = _MYSQL_OPTIONS.sub("", head) + view + _CLOSING_OPTION.sub("", rest)
        statement = parsed(plain, self._dialect, place)
        if isinstance(statement, exp.Use):
            part = "schema" if self._dialect == "mysql" else "database"
            self._naming = replace(self._naming, **{part: self._spelling(statement.this.this)})
        elif isinstance(statement, exp.Drop):
            for table in statement.find_all(exp.Table):
                self._drop(self._name_of(table))
        elif isinstance(statement, exp.Alter) and (renaming := statement.find(exp.AlterRename)):
            self._rename(statement.this, renaming.this)
        elif isinstance(statement, exp.Create | exp.Alter) and (made := statement.find(exp.Table)):
            self._define(statement, self._name_of(made), sql, place)
        elif subject == "VIEW" and head.upper().startswith("CREATE"):
            raise InputError(f"it cannot be read as {self._dialect} SQL", place)

    def _drop(self, name: str) -> None:
        self.found.views.pop(name, None)
        self.found.columns.pop(name, None)
        self.found.dropped.add(name)

    def _rename(self, table: exp.Table, to: exp.Table) -> None:
        """It stays in its schema, and the views that read it go on doing so."""
        old = self._name_of(table)
        parts = [*table.parts[: -len(to.parts)], *to.parts]
        new = self._naming.name(*map(self._spelling, reversed(parts[-3:])))
        view, columns = self.found.views.get(old), self.found.columns.get(old, {})
        self._drop(old)
        self._declare(new, columns)
        if view:
            self.found.views[new] = replace(view, name=new)
        aliases = {
            alias: new if name == old else name for alias, name in self.found.aliases.items()
        }
        self.found.aliases = aliases | {old: new}

    def _declare(self, name: str, columns: Columns) -> None:
        self.found.columns[name] = columns
        self.found.aliases.pop(name, None)

    def _define(self, statement: exp.Create | exp.Alter, name: str, sql: str, place: Place) -> None:
        query = verbatim.query_of(statement)
        if isinstance(statement, exp.Alter) and query is None:
            self.found.columns.pop(name, None)  # they are no longer those declared
            return
        declared = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
        self._declare(name, self._columns(declared))
        if query is not None:
            is_view = statement.kind == "VIEW"
            self.found.views[name] = Definition(name, sql, query, self._naming, place, is_view)

    def _columns(self, declared: Sequence[exp.Expr]) -> Columns:
        columns: Columns = {}
        for each in declared:
            if isinstance(each, exp.ColumnDef):
                columns[self._spelling(each.this)] = (
                    each.kind.sql(self._dialect) if each.kind else None
                )
            elif isinstance(each, exp.Identifier):
                columns[self._spelling(each)] = None
        return columns

    def _name_of(self, table: exp.Table) -> str:
        return self._naming.name(*map(self._spelling, reversed(table.parts[-3:])))

    def _spelling(self, name: exp.Expr) -> str:
        return verbatim.spelling(name, self._dialect)


def _as_sql(text: str, dialect: str) -> str:
    """Every statement stays on its line."""
    text = _COPIED_DATA.sub(lambda data: "\n" * data[0].count("\n"), text)
    text = _BATCH_END.sub(";", _PSQL_COMMAND.sub("", text))
    return _FOR_MYSQL_ONLY.sub(r"\1", text) if dialect == "mysql" else text


def _statements(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    statement: list[Token] = []
    for token in tokens:
        if token.token_type != TokenType.SEMICOLON:
            statement.append(token)
        elif statement:
            yield statement
            statement = []
    if statement:
        yield statement


def _subject_of(statement: Sequence[Token]) -> str | None:
    """VIEW, TABLE or USE for the statements that matter here."""
    words = [token.text.upper() for token in statement[:20]]
    if words[0] not in ("CREATE", "ALTER", "DROP"):
        return "USE" if words[0] == "USE" else None
    head = list(takewhile(lambda word: word not in ("AS", "(", *_OTHER_OBJECTS), words))
    subject = next((word for word in head if word in ("VIEW", "TABLE")), None)
    if words[0] == "ALTER":  # of the many, only those that change the columns or the query
        is_telling = {"VIEW": "AS" in words or _renames(words), "TABLE": _changes_columns(words)}
        return subject if subject and is_telling[subject] else None
    return subject


def _renames(words: list[str]) -> bool:
    return ("RENAME", "TO") in pairwise(words)


def _changes_columns(words: list[str]) -> bool:
    is_about_keys = {"CONSTRAINT", "KEY", "KEYS", "INDEX", "ALTER"} & set(words[1:])
    return bool({"ADD", "DROP", "RENAME", "CHANGE"} & set(words)) and not is_about_keys
