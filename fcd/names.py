"""Servers and the client allow the same names for applications, feeds and other things."""

import re
import unicodedata

from fcd.errors import FcdError


def folded_name(name: str) -> str:
    """Give what two names have in common if people would take them for one."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def checked_name(name: str, what: str) -> str:
    """Return a name that can stand in URLs, file names and topics, or raise."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        rule = "at most 64 letters, digits, '.', '_' and '-', and starts with a letter or digit"
        raise FcdError(f"'{name}' cannot name {what}: a name has {rule}")
    return name


def checked_title(name: str, what: str) -> str:
    """Return a name that people choose freely, such as `Analytic Module`, or raise."""
    is_plain = name.isprintable() and name == name.strip() and "/" not in name
    if not (is_plain and name.strip(".") and len(name) <= 100):
        rule = "at most 100 characters, no '/' and no outer spaces"
        raise FcdError(f"'{name}' cannot name {what}: a name has {rule}")
    return name
