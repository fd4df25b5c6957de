"""New concepts get ISO 29002-5 IRDIs under this installation's prefix."""

import re
import secrets

from fcd.errors import FcdError
from fcd.values.identifiers import IRDI_AUTHORITY

DEFAULT_PREFIX = "9999-FCD"

_OTHERS_REGISTERS = {"0161": "ECCMA", "0173": "ECLASS"}


def checked_prefix(prefix: str) -> str:
    if not re.fullmatch(IRDI_AUTHORITY, prefix):
        raise FcdError(f"the IRDI prefix is written like {DEFAULT_PREFIX}, not '{prefix}'")
    if owner := _OTHERS_REGISTERS.get(prefix[:4]):
        raise FcdError(f"the IRDI prefix {prefix[:4]} belongs to {owner}; choose another")
    return prefix


def new_identifier(prefix: str) -> str:
    """Make a random identifier, which needs no counter, so that two dictionaries can be merged."""
    return f"{checked_prefix(prefix)}#02-{secrets.token_hex(6).upper()}#1"
