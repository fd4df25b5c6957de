"""Suppliers that are unsure pairs under these settings."""

from tests.support.entities import firm, respelt

SETTINGS = """\
terms:
  - {term: name, kind: organization}
  - {term: [street, city], kind: address}
  - {term: phone, kind: phone}
  - {term: register, kind: identifier}
"""


def doubtful(number, **changed):
    """Two records that are unsure, since they have other identifiers that cannot be verified."""
    return [
        firm(number, f"A{number}", register=f"K{number}7310{number}", **changed),
        respelt(number, f"B{number}", register=f"X98{number}{number}46", **changed),
    ]
