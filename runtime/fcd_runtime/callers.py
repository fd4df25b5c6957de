"""Who is calling, and the names that things may have."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from fcd.errors import ForbiddenError
from fcd.names import checked_title

DEFAULT_ORGANIZATION = "default"


class Right(IntEnum):
    """Each includes those before it."""

    NONE = 0
    VIEWER = 1
    STEWARD = 2
    ADMIN = 3


@dataclass(frozen=True)
class Caller:
    name: str
    organization: str | None
    """None for a command on the server's own machine, which acts for every organization."""
    right: Right = Right.NONE
    kind: Literal["application", "person", "operator", "system"] = "application"
    reason: str | None = None
    """Why it makes its changes, for the audit log."""
    as_of: int | None = None
    """It read what it changes when the audit log had so many entries."""
    may_stop: frozenset[str] = frozenset()
    """It knows that these feeds will refuse their last messages after its changes."""

    @property
    def title(self) -> str:
        """A person and an application may have one name."""
        return f"{self.kind}:{self.name}"

    def require(self, right: Right) -> None:
        if self.right < right:
            role = right.name.lower()
            raise ForbiddenError(f"this needs the role {role}, which '{self.name}' has not")

    def may_see(self, organization: str) -> bool:
        return self.organization in (None, organization)

    def owner(self, named: str | None = None) -> str:
        """The organization that will own what this caller makes."""
        if named and not self.may_see(named):
            raise ForbiddenError(f"a steward of '{self.organization}' cannot act for '{named}'")
        return checked_title(named or self.organization or DEFAULT_ORGANIZATION, "an organization")


OPERATOR = Caller("operator", None, Right.ADMIN, "operator")
FCD_ITSELF = Caller("fcd", None, Right.ADMIN, "system")


def token_hash(token: str) -> str:
    """A token is 256 random bits, so a fast hash protects it as well as a slow one would."""
    return hashlib.sha256(token.encode()).hexdigest()
