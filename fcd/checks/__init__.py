"""The kinds of check. A new kind is one module here, and one line in `KINDS`."""

from fcd.checks import (
    bounds,
    condition,
    determined_by,
    formats,
    lengths,
    max_age,
    membership,
    pattern,
    required,
    types,
    unique,
)
from fcd.checks.kind import CheckKind

KINDS: dict[str, CheckKind] = {
    kind.key: kind
    for kind in (
        required.REQUIRED,
        pattern.PATTERN,
        membership.VALUES,
        membership.SOURCE,
        formats.FORMAT,
        types.TYPE,
        bounds.MIN,
        bounds.MAX,
        lengths.MIN_LENGTH,
        lengths.MAX_LENGTH,
        unique.UNIQUE,
        condition.CHECK,
        determined_by.DETERMINED_BY,
        max_age.MAX_AGE,
    )
}
