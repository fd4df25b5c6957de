"""`format` checks that the value is a well-formed identifier, check digits included."""

import polars as pl

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.expressions.scope import TermScope, format_named
from fcd.rules.model import Rule
from fcd.rules.schemas import choice
from fcd.values.identifiers import FORMATS
from fcd.values.phones import in_e164


def region_of(rule: Rule, scope: TermScope) -> pl.Expr:
    """Give for each record the country of a phone number that names none."""
    fixed = pl.lit(rule.region, pl.String)
    if rule.region_term is None:
        return fixed
    return pl.coalesce(scope.named(rule.region_term).value.str.to_uppercase(), fixed)


def _bind(check: WrittenCheck) -> ValueTest:
    wanted = format_named(check.setting)
    if check.rule.region or check.rule.region_term:
        number = in_e164(check.value, region_of(check.rule, check.scope), drops_extension=True)
        outcome = pl.when(check.value.is_not_null()).then(number.is_not_null())
        return ValueTest.of(outcome, f"{check.label} is not a valid phone number")
    reason = f"{check.label} is not {wanted.described}"
    return ValueTest.of(wanted.is_right(check.value), reason)


FORMAT = CheckKind(
    "format",
    Dimension.ACCURACY,
    _bind,
    "The value is such an identifier, check digits included.",
    lambda: choice(FORMATS),
)
