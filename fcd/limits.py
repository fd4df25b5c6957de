"""Limits bound the size of what a sender may hand in."""

import sys
from dataclasses import dataclass

from fcd.errors import NOWHERE, LimitError, Place

_MEASURES = {
    "message_bytes": "the message has more than {:,} bytes, unpacked",
    "body_bytes": "the request has more than {:,} bytes",
    "value_bytes": "a value has more than {:,} bytes",
    "terms": "there are more than {:,} terms",
    "checks": "there are more than {:,} checks",
    "depth": "the record is nested more than {:,} deep",
}


@dataclass(frozen=True)
class Limits:
    """A server sets these limits. `fcd check` limits only what would exhaust the stack."""

    message_bytes: int = sys.maxsize
    body_bytes: int = sys.maxsize
    """This bounds what is sent and is no message: rules, a list or an import."""
    value_bytes: int = sys.maxsize
    terms: int = sys.maxsize
    checks: int = sys.maxsize
    depth: int = 64

    def enforce(self, name: str, amount: int, place: Place = NOWHERE) -> None:
        if amount > getattr(self, name):
            raise self.exceeded(name, place)

    def exceeded(self, name: str, place: Place = NOWHERE) -> LimitError:
        cause = _MEASURES[name].format(getattr(self, name))
        return LimitError(f"{cause} (the limit max_{name})", place)


NO_LIMITS = Limits()

# A record is held whole, so these two hold everywhere. They keep a reader well under 1 GiB.
RECORD_BYTES = 32 * 2**20
RECORD_PARTS = 1_000_000


def refuse_huge_record(place: Place, *, size: int = 0, parts: int = 0) -> None:
    """Raise if a record has too many bytes, or parts: values and gaps, or their delimiters."""
    if size > RECORD_BYTES:
        cause = f"a record has more than {RECORD_BYTES:,} bytes"
    elif parts > RECORD_PARTS:
        cause = f"a record has more than {RECORD_PARTS:,} parts"
    else:
        return
    raise LimitError(f"{cause}; if it holds the records, name them with --record", place)
