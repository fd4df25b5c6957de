"""`fcd dead-letters` lists what got stuck, and tries it again or dismisses it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from fcd.errors import FcdError, NotFoundError, count_of
from fcd_app.cli.installation import managing
from fcd_app.cli.options import ActingAs, with_option_groups
from fcd_app.cli.terminal import AsJson, Exit, complain, show_table
from fcd_manager.dead_letters.letters import DeadLetterView, Kind, list_letters, settle
from fcd_manager.manager import Manager
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Paging, every

app = typer.Typer(no_args_is_help=True)

_FIELDS = ("time", "kind", "feed", "sender", "receiver", "id", "reason")


@dataclass(frozen=True)
class DeadLetterOptions:
    kind: Annotated[
        Kind | None,
        typer.Option(help="Failed messages, rejected items, or records refused on Kafka."),
    ] = None
    application: Annotated[
        str | None, typer.Option("--app", metavar="APP", help="Only those that it sent.")
    ] = None
    feed: Annotated[str | None, typer.Option(metavar="F", help="Only this feed's.")] = None
    own_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Only the one with this id.")
    ] = None

    def takes(self, letter: DeadLetterView) -> bool:
        pairs = (
            (self.application, letter.sender),
            (self.feed, letter.feed),
            (self.own_id, letter.id),
        )
        return all(wanted in (None, actual) for wanted, actual in pairs)


@app.command("list")
@with_option_groups
def list_all(
    acting_as: ActingAs = None, as_json: AsJson = False, *, choice: DeadLetterOptions
) -> None:
    """List what got stuck, the oldest first, with the reasons."""
    with managing(acting_as) as (manager, caller):
        show_table(_chosen(manager, caller, choice, list(Kind)), _FIELDS, as_json=as_json)


@app.command()
@with_option_groups
def replay(
    acting_as: ActingAs = None, as_json: AsJson = False, *, choice: DeadLetterOptions
) -> None:
    """Try them again. Without --kind or --id, only those refused on Kafka.

    One that gets stuck again returns to the list. Exits 2 if one cannot be tried again.
    """
    _settle(choice, acting_as, retry=True, as_json=as_json)


@app.command()
@with_option_groups
def clear(
    acting_as: ActingAs = None, as_json: AsJson = False, *, choice: DeadLetterOptions
) -> None:
    """Dismiss them undelivered. Without --kind or --id, only those refused on Kafka."""
    _settle(choice, acting_as, retry=False, as_json=as_json)


def _chosen(
    manager: Manager, caller: Caller, choice: DeadLetterOptions, usual: Sequence[Kind]
) -> list[DeadLetterView]:
    kinds = [choice.kind] if choice.kind else usual
    letters = (each for kind in kinds for each in _all_of(manager, caller, kind))
    return sorted(filter(choice.takes, letters), key=lambda each: str(each.time))


def _all_of(manager: Manager, caller: Caller, kind: Kind) -> list[DeadLetterView]:
    if kind is Kind.KAFKA:  # each page would read the whole topic
        return list_letters(
            manager.database, manager.cluster, caller, kind, Paging(limit=2**31)
        ).items
    return list(every(partial(list_letters, manager.database, manager.cluster, caller, kind)))


def _warn_of_other_kinds(manager: Manager, caller: Caller, choice: DeadLetterOptions) -> None:
    for kind, noun in ((Kind.FAILED, "failed message"), (Kind.REJECTED, "rejected item")):
        if left := len(_chosen(manager, caller, choice, [kind])):
            complain("warning", f"this leaves {count_of(left, noun)}; give --kind {kind.value}")


def _settle(choice: DeadLetterOptions, person: str | None, *, retry: bool, as_json: bool) -> None:
    with managing(person) as (manager, caller):
        if not (manager.cluster or choice.kind or choice.own_id):
            raise FcdError("say which: --id ID, --kind failed or --kind rejected")
        letters = _chosen(manager, caller, choice, list(Kind) if choice.own_id else [Kind.KAFKA])
        if choice.own_id and not letters:
            raise NotFoundError(f"there is no dead letter '{choice.own_id}'")
        if not (choice.kind or choice.own_id):
            _warn_of_other_kinds(manager, caller, choice)
        # Kafka's go together, since dealing with one moves all the others.
        together = [
            each
            for each in letters
            if each.kind is Kind.KAFKA and (each.can_be_retried or not retry)
        ]
        references = {each.reference for each in together}
        alone = ([each] for each in letters if each.reference not in references)
        done: list[DeadLetterView] = []
        for some in filter(None, [together, *alone]):
            try:
                settle(
                    manager.intake,
                    manager.cluster,
                    caller,
                    some[0].kind,
                    [each.reference for each in some],
                    retry=retry,
                )
                done += some
            except FcdError as refusal:
                complain("error", f"{some[0].id}: {refusal}")
    show_table(done, _FIELDS, as_json=as_json)
    if len(done) < len(letters):
        raise typer.Exit(Exit.UNUSABLE)
