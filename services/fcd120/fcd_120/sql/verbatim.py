"""SQL is parsed here so that each expression is written again just as its author wrote it.

sqlglot's writers translate, even within one dialect: for SQLite, `CAST(x AS DATE)` would become
`DATE(x)`. A tracing query must mean what its view means.
"""

from functools import cache
from typing import Any

from sqlglot import Dialect, exp
from sqlglot.generator import Generator
from sqlglot.parser import Parser

_TEXT = "verbatim"
_FOLDING = {
    "postgres": str.lower,
    "redshift": str.lower,
    "oracle": str.upper,
    "snowflake": str.upper,
}


class _VerbatimGenerator(Generator):
    def sql(self, expression: str | exp.Expr | None, key: str | None = None, **options: Any) -> str:  # type: ignore[override]
        if key is None and isinstance(expression, exp.Expr) and _TEXT in expression.meta:
            return str(expression.meta[_TEXT])
        return super().sql(expression, key)


@cache
def _parser_for(dialect: str) -> type[Parser]:
    base: Any = Dialect.get_or_raise(dialect).parser_class

    class Keeping(base):  # type: ignore[misc]
        # Else a comma becomes CROSS JOIN, which fixes the order of SQLite's loops.
        JOINS_HAVE_EQUAL_PRECEDENCE = False
        ADD_JOIN_ON_TRUE = False

        def _parse_disjunction(self) -> exp.Expr | None:
            first = self._curr
            parsed: exp.Expr | None = super()._parse_disjunction()
            if parsed is not None:
                parsed.meta[_TEXT] = self.sql[first.start : self._prev.end + 1]
            return parsed

    return Keeping


def parse(text: str, dialect: str) -> exp.Expr | None:
    """Parse the first statement, or raise `SqlglotError`."""
    language = Dialect.get_or_raise(dialect)
    statements = _parser_for(dialect)(dialect=language).parse(language.tokenize(text), text)
    return statements[0]


def write(expression: exp.Expr, dialect: str) -> str:
    return _VerbatimGenerator(dialect=dialect, comments=False, normalize_functions=False).generate(
        expression
    )


def text_of(expression: exp.Expr, dialect: str) -> str:
    """Write an expression on one line."""
    return " ".join(write(expression, dialect).split())


def query_of(statement: exp.Expr | None) -> exp.Expr | None:
    """Return the query in a view's definition, which some databases give with its CREATE VIEW."""
    if isinstance(statement, exp.Create):
        statement = statement.expression
    elif isinstance(statement, exp.Alter):
        statement = next(iter(statement.actions), None)
    return statement if isinstance(statement, exp.Query | exp.Values) else None


def spelling(name: exp.Expr, dialect: str) -> str:
    """Spell a name as the catalogue would. Most keep the case; some fold an unquoted name."""
    if dialect in _FOLDING and isinstance(name, exp.Identifier) and not name.quoted:
        return _FOLDING[dialect](name.name)
    return name.name
