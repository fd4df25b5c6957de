"""These options of `fcd case` say which cases a command is about."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from fcd.errors import FcdError
from fcd_app.cli.options import ActingAs, FeedName
from fcd_app.cli.terminal import AsJson
from fcd_manager.quarantine.decisions import (
    Matching,
    NamedRecord,
)

BULK = "In bulk"

Check = Annotated[str | None, typer.Option(help="Only cases that fail this check.")]
Term = Annotated[str | None, typer.Option(help="Only cases that fail on this term.")]
Keys = Annotated[list[str] | None, typer.Argument(metavar="[KEY]...", show_default=False)]
All = Annotated[
    bool, typer.Option("--all", help="Every open case that matches.", rich_help_panel=BULK)
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="TERM=VALUE", help="Only records with this value.", rich_help_panel=BULK),
]
Revision = Annotated[
    int | None, typer.Option(min=1, help="The one you have seen; refused if there is a later one.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would come of it.")]
Seen = Annotated[
    int | None,
    typer.Option(min=0, help="From a dry run: skip what has changed since.", rich_help_panel=BULK),
]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask at a terminal.", rich_help_panel=BULK)]


@dataclass(frozen=True)
class DecisionOptions:
    """These options say which records a decision is for, and in whose name it is made."""

    feed: FeedName
    keys: Keys = None
    revision: Revision = None
    every_case: All = False
    term: Term = None
    where: Where = None
    seen: Seen = None
    yes: Yes = False
    dry_run: DryRun = False
    acting_as: ActingAs = None
    as_json: AsJson = False

    def chosen(self, check: str | None) -> dict[str, Any]:
        """Give the fields that every `Decision` has."""
        keys = self.keys or []
        if bool(keys) == self.every_case:
            raise FcdError("name the records' keys, or give --all")
        if self.revision and len(keys) != 1:
            raise FcdError("--revision goes with one key")
        if self.every_case:
            matching = Matching(check=check, term=self.term, where=pairs(self.where or []))
            return {"all": matching, "seen": self.seen}
        if check or self.term or self.where or self.seen is not None:
            raise FcdError("--check, --term, --where and --seen choose among the cases of --all")
        return {"records": [NamedRecord(key=key, revision=self.revision) for key in keys]}


def pairs(written: list[str]) -> dict[str, str | None]:
    for each in written:
        if "=" not in each:
            raise FcdError(f"'{each}' is to be written as TERM=VALUE")
    return {term: value for term, _, value in (each.partition("=") for each in written)}
