"""A caller is whoever asks a server for something, and its right says what it may do."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from fcd.errors import ForbiddenError
from fcd.names import checked_title

DEFAULT_ORGANIZATION = "default"
SET_PREFIX = "set~"
"""An entity set sends its golden records under such a name, which no application can take."""


class Right(IntEnum):
    """A caller has one of these rights, and each includes those before it."""

    NONE = 0
    VIEWER = 1
    STEWARD = 2
    ADMIN = 3


@dataclass(frozen=True)
class Caller:
    """A caller is an application, a person, the operator or FCD itself."""

    name: str
    organization: str | None
    """The organization is None for a command on the server's machine, which acts for all."""
    right: Right = Right.NONE
    kind: Literal["application", "person", "operator", "system"] = "application"
    reason: str | None = None
    """The audit log keeps this as the reason for the caller's changes."""
    as_of: int | None = None
    """The audit log had so many entries when the caller read what it changes."""
    may_stop: frozenset[str] = frozenset()
    """The caller accepts that these feeds will refuse their last messages after its changes."""

    @property
    def title(self) -> str:
        """Give the kind and the name, since a person and an application may have one name."""
        return f"{self.kind}:{self.name}"

    def require(self, right: Right) -> None:
        if self.right < right:
            role = right.name.lower()
            raise ForbiddenError(f"this needs the role {role}, which '{self.name}' has not")

    def may_see(self, organization: str) -> bool:
        return self.organization in (None, organization)

    def owner(self, named: str | None = None) -> str:
        """Give the organization that will own what this caller makes."""
        if named and not self.may_see(named):
            raise ForbiddenError(f"a steward of '{self.organization}' cannot act for '{named}'")
        return checked_title(named or self.organization or DEFAULT_ORGANIZATION, "an organization")


OPERATOR = Caller("operator", None, Right.ADMIN, "operator")
FCD_ITSELF = Caller("fcd", None, Right.ADMIN, "system")


def token_hash(token: str) -> str:
    """Hash a token for storage. It has 256 random bits, so a fast hash protects it well."""
    return hashlib.sha256(token.encode()).hexdigest()
