"""Who is calling, and the names that things may have."""

import re
from dataclasses import dataclass

from fcd.errors import FcdError, ForbiddenError

DEFAULT_ORGANIZATION = "default"


@dataclass(frozen=True)
class Caller:
    name: str
    organization: str | None
    """None for a command on the server's own machine, which acts for every organization."""
    is_steward: bool = False

    def may_see(self, organization: str) -> bool:
        return self.organization in (None, organization)

    def owner(self, named: str | None = None) -> str:
        """The organization that will own what this caller makes."""
        if named and not self.may_see(named):
            raise ForbiddenError(f"a steward of '{self.organization}' cannot act for '{named}'")
        return checked_title(named or self.organization or DEFAULT_ORGANIZATION, "an organization")


OPERATOR = Caller("operator", None, is_steward=True)


def checked_name(name: str, what: str) -> str:
    """For names that stand in URLs, file names and topics."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        rule = "at most 64 letters, digits, '.', '_' and '-', and starts with a letter or digit"
        raise FcdError(f"'{name}' cannot name {what}: a name has {rule}")
    return name


def checked_title(name: str, what: str) -> str:
    """For names that people choose freely, such as `Analytic Module`."""
    is_plain = name.isprintable() and name == name.strip() and "/" not in name
    if not (is_plain and name.strip(".") and len(name) <= 100):
        rule = "at most 100 characters, no '/' and no outer spaces"
        raise FcdError(f"'{name}' cannot name {what}: a name has {rule}")
    return name
