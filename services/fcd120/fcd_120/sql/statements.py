"""The statements of a SQL file that bear on views are put in a form that sqlglot parses."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from sqlglot import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from fcd.errors import InputError, Place

# What stands in dumps and is no SQL: psql's commands and data, and mysqldump's disguises.
_COPIED_DATA = re.compile(r"^COPY .* FROM stdin;\r?\n(?s:.*?)^\\\.", re.MULTILINE)
_PSQL_COMMAND = re.compile(r"^\\.*", re.MULTILINE)
_FOR_MYSQL_ONLY = re.compile(r"/\*!\d{5} ?(.*?)\*/", re.DOTALL)
_BATCH_END = re.compile(r"^GO[ \t\r]*$", re.MULTILINE | re.IGNORECASE)

# What changes no lineage, and sqlglot does not take everywhere.
_OPENING_OPTIONS = re.compile(
    r"\b(ALGORITHM|DEFINER) ?= ?\S+|SQL SECURITY \w+|(?<=ALTER)\s+MATERIALIZED\b", re.IGNORECASE
)
_CLOSING_OPTION = re.compile(
    r"\bWITH\s+((LOCAL\s+|CASCADED\s+)?CHECK\s+OPTION|(NO\s+)?DATA|READ\s+ONLY)\s*$", re.IGNORECASE
)
_OTHER_OBJECTS = {"FUNCTION", "PROCEDURE", "TRIGGER", "INDEX", "RULE", "POLICY", "PUBLICATION"}
_TELLING_ALTERATIONS = {"VIEW": {"AS", "RENAME"}, "TABLE": {"ADD", "DROP", "RENAME", "CHANGE"}}
_WORDS_OF_A_HEAD = 20


class Statement(NamedTuple):
    """A statement is held as it is written (`sql`), and as it is to be parsed (`plain`)."""

    subject: str
    """The subject is VIEW, TABLE or USE."""
    sql: str
    plain: str
    place: Place


def statements_in(text: str, dialect: str, file: str) -> Iterator[Statement]:
    text = _as_sql(text, dialect)
    for tokens in _split(_tokens(text, dialect, file), TokenType.SEMICOLON):
        sql, place = _written(text, tokens), Place(file, tokens[0].line)
        words = [token.text.upper() for token in tokens[:_WORDS_OF_A_HEAD]]
        if words[0] == "RENAME":
            for plain in _renamings(sql[len("RENAME") :], dialect, file):
                yield Statement("TABLE", sql, plain, place)
        elif subject := _subject_of(words):
            if words[0] == "ALTER" and words[-3:-1] == ["SET", "SCHEMA"]:
                moving = _moving(text, tokens)
                yield Statement(subject, sql, _without_options(moving), place)
            else:
                yield Statement(subject, sql, _without_options(sql), place)


def _as_sql(text: str, dialect: str) -> str:
    """Remove what is no SQL from a dump, so that every statement stays on its line."""
    text = _COPIED_DATA.sub(lambda data: "\n" * data[0].count("\n"), text)
    text = _BATCH_END.sub(";", _PSQL_COMMAND.sub("", text))
    return _FOR_MYSQL_ONLY.sub(r"\1", text) if dialect == "mysql" else text


def _tokens(text: str, dialect: str, file: str) -> list[Token]:
    try:
        return Dialect.get_or_raise(dialect).tokenize(text)
    except TokenError as error:
        raise InputError("a quote or a comment is not closed", Place(file)) from error


def _split(tokens: Sequence[Token], separator: TokenType) -> Iterator[list[Token]]:
    part: list[Token] = []
    for token in tokens:
        if token.token_type != separator:
            part.append(token)
        elif part:
            yield part
            part = []
    if part:
        yield part


def _written(text: str, tokens: Sequence[Token]) -> str:
    return text[tokens[0].start : tokens[-1].end + 1]


def _subject_of(words: Sequence[str]) -> str | None:
    """Return the subject, or None for a statement that changes no name, column or query."""
    if words[0] not in ("CREATE", "ALTER", "DROP"):
        return "USE" if words[0] == "USE" else None
    head = takewhile(lambda word: word not in ("AS", "(", *_OTHER_OBJECTS), words)
    subject = next((word for word in head if word in ("VIEW", "TABLE")), None)
    if subject and words[0] == "ALTER":
        is_moved = ("SET", "SCHEMA") in pairwise(words)
        return subject if is_moved or _TELLING_ALTERATIONS[subject] & set(words) else None
    return subject


def _without_options(sql: str) -> str:
    head, subject, rest = re.split(r"(?i)\b(VIEW|TABLE|USE)\b", sql, maxsplit=1)
    return _OPENING_OPTIONS.sub("", head) + subject + _CLOSING_OPTION.sub("", rest)


def _moving(text: str, tokens: Sequence[Token]) -> str:
    """Write `ALTER VIEW v SET SCHEMA s` as `ALTER VIEW v RENAME TO s.v`."""
    name, schema = _written(text, [tokens[-4]]), _written(text, [tokens[-1]])
    return f"{_written(text, tokens[:-3])} RENAME TO {schema}.{name}"


def _renamings(rest: str, dialect: str, file: str) -> Iterator[str]:
    """Write MySQL's `RENAME TABLE a TO b, c TO d` as one ALTER TABLE for each pair."""
    tokens = _tokens(rest, dialect, file)
    if not tokens or tokens[0].text.upper() not in ("TABLE", "TABLES"):
        return
    for pair in _split(tokens[1:], TokenType.COMMA):
        for place, token in enumerate(pair[1:-1], start=1):
            if _written(rest, [token]).upper() == "TO":
                old, new = _written(rest, pair[:place]), _written(rest, pair[place + 1 :])
                yield f"ALTER TABLE {old} RENAME TO {new}"
