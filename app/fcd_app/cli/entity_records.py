"""These commands of `fcd entity` read a set's entities, ask for like ones, and decide."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from fcd.errors import FcdError, count_of, suggest
from fcd.scoring.sensitive import MASK
from fcd.writers.folder import OutputFolder
from fcd_app.cli.installation import managing
from fcd_app.cli.options import ActingAs, Limit, Reveal, SetName, Why
from fcd_app.cli.terminal import AsJson, complain, print_json, say, show, show_table
from fcd_manager.delivery import deliverer
from fcd_manager.delivery.files import TABLE_TYPES
from fcd_manager.entities import decisions, question
from fcd_manager.entities.export import write_entities
from fcd_manager.entities.showing import entities
from fcd_manager.entities.showing.lookups import named_keys
from fcd_manager.entities.showing.masking import SetMasking, shown_to
from fcd_manager.entities.showing.views import (
    EntityDecisionView,
    EntityView,
    EvidenceView,
    KeyView,
    PairView,
    Values,
)
from fcd_manager.entities.storage.stored_sets import find_set
from fcd_manager.entities.updating import follower
from fcd_manager.manager import Manager
from fcd_manager.results.identity import spellings_of
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.pages import every

app = typer.Typer()

_DECISION = ("number", "kind", "records", "term", "value", "author", "reason", "undone_by")
_RECORD = "A record's number in the set, or FEED/KEY."
Record = Annotated[str, typer.Argument(metavar="RECORD", help=_RECORD)]


@contextmanager
def reading_set(name: str, person: str | None, *, reveal: bool = False) -> Iterator[SetMasking]:
    with managing(person) as (manager, caller):
        caller.require(Right.STEWARD if reveal else Right.VIEWER)
        _catch_up(manager, caller, name)
        with shown_to(manager.database, manager.store, caller, name, reveal=reveal) as masking:
            yield masking


def _catch_up(manager: Manager, caller: Caller, name: str) -> None:
    """Do the server's work on the set, since none may be running."""
    with manager.database.read() as session:
        feeds = find_set(session, caller, name).feeds
    for feed in feeds:
        deliverer.catch_up(manager.logs, feed)
    follower.catch_up(manager.database, manager.store, name)


@app.command("list")
def list_entities(
    name: SetName,
    duplicates: Annotated[
        bool, typer.Option("--duplicates", help="Only those with several records.")
    ] = False,
    limit: Limit = 50,
    reveal: Reveal = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """List a set's entities, each with its records and its golden values."""
    with reading_set(name, acting_as, reveal=reveal) as masking:
        found = every(partial(entities.list_entities, masking))
        listed = list(islice((e for e in found if e.keys[duplicates:]), limit or None))
    if as_json:
        print_json([each.model_dump(mode="json") for each in listed])
    else:
        say(f"{e.id}  {' '.join(map(_key, e.keys))}  {_values(e.golden)}" for e in listed)


@app.command("show")
def show_entity(
    name: SetName,
    entity: Annotated[str, typer.Argument(metavar="ID", help="Or FEED/KEY of one of its records.")],
    reveal: Reveal = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Show an entity: where each golden value comes from, its records, and why they are one."""
    with reading_set(name, acting_as, reveal=reveal) as masking:
        feed, _, key = entity.partition("/")
        id = entities.entity_of_key(masking, feed, key) if key else _number(entity)
        view = entities.show_entity(masking, id)
        decided = _names_in(masking, view.decisions)
    show(view, *_entity_in_words(view, decided), as_json=as_json)


@app.command()
def unsure(
    name: SetName,
    limit: Limit = 20,
    reveal: Reveal = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """List the pairs that may be one entity, the likeliest first."""
    with reading_set(name, acting_as, reveal=reveal) as masking:
        pairs = list(islice(every(partial(entities.list_unsure, masking)), limit or None))
    if as_json:
        print_json([each.model_dump(mode="json") for each in pairs])
    else:
        say([line for pair in pairs for line in _pair_in_words(pair)] or ["no unsure pairs"])


@app.command()
def like(
    name: SetName,
    values: Annotated[list[str], typer.Argument(metavar="TERM=VALUE...")],
    limit: Annotated[int, typer.Option(min=1, max=100)] = 10,
    reveal: Reveal = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Tell which entities are like a record. Nothing is stored. Exits 1 if there is one."""
    record: dict[str, list[str]] = {}
    for term, sign, value in (each.partition("=") for each in values):
        if not (term and sign):
            raise FcdError(f"give each value as TERM=VALUE, unlike '{term}{sign}{value}'")
        record.setdefault(term, []).append(value)
    asked = {term: own if own[1:] else own[0] for term, own in record.items()}
    with managing(acting_as) as (manager, caller):
        caller.require(Right.STEWARD if reveal else Right.VIEWER)
        _catch_up(manager, caller, name)
        answer = question.entities_like(
            manager.database, manager.store, caller, name, asked, limit=limit, reveal=reveal
        )
    for term, reason in answer.ignored.items():
        complain("warning", f"'{term}' was left out: {reason}")
    lines = []
    for each in answer.entities:
        lines.append(f"entity {each.id}: {each.outcome}, score {each.score:.1f}")
        lines += [f"  {_values(each.golden)}", f"  {each.explanation}"]
    show(answer, *lines or ["no entity is like it"], as_json=as_json)
    raise typer.Exit(int(bool(answer.entities)))


@app.command()
def export(
    name: SetName,
    out: Annotated[Path, typer.Option(metavar="DIR", show_default=False)],
    suffix: Annotated[str, typer.Option("--format", help="csv, xlsx, jsonl or parquet.")] = "csv",
    reveal: Reveal = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Write the golden records, and the map from each feed and key to its entity."""
    if suffix not in TABLE_TYPES:
        raise FcdError(f"there is no format '{suffix}'{suggest(suffix, TABLE_TYPES)}")
    files = [f"golden.{suffix}", f"keys.{suffix}"]
    with OutputFolder(out) as folder:
        with reading_set(name, acting_as, reveal=reveal) as masking:
            count = write_entities(masking, suffix, *map(folder.open, files))
        folder.publish()
    words = f"{count_of(count, 'golden record')} written to {out}: {', '.join(files)}"
    show({"entities": count, "files": files}, words, as_json=as_json)


@app.command()
def same(
    name: SetName,
    record: Record,
    other: Annotated[str, typer.Argument(metavar="OTHER")],
    reason: Why = None,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Say that two records are the same, which makes one entity of theirs."""
    _decide(name, acting_as, reason, decisions.say_same, [record, other], as_json=as_json)


@app.command()
def different(
    name: SetName,
    record: Record,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]")] = None,
    reason: Why = None,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Say that two records are not the same. With only one, take it out of its entity."""
    named = [record] if other is None else [record, other]
    _decide(name, acting_as, reason, decisions.say_different, named, as_json=as_json)


@app.command()
def choose(
    name: SetName,
    record: Record,
    term: Annotated[str, typer.Option(show_default=False)],
    reason: Why = None,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Make a record's value the golden one of its entity."""
    _decide(name, acting_as, reason, decisions.choose_value, [record], term, as_json=as_json)


@app.command()
def undo(
    name: SetName,
    decision: int,
    reason: Why = None,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Undo a decision, by its number."""
    _decide(name, acting_as, reason, decisions.undo, [], decision, as_json=as_json)


@app.command("decisions")
def list_decisions(
    name: SetName, limit: Limit = 50, acting_as: ActingAs = None, as_json: AsJson = False
) -> None:
    """List a set's decisions, the latest first."""
    with reading_set(name, acting_as) as masking:
        found = every(partial(entities.list_decisions, masking))
        _show_decisions(masking, list(islice(found, limit or None)), as_json=as_json)


def _decide(
    name: str,
    person: str | None,
    reason: str | None,
    decide: Callable[..., EntityDecisionView],
    named: list[str],
    *further: Any,
    as_json: bool,
) -> None:
    with managing(person, reason) as (manager, caller):
        caller.require(Right.STEWARD)
        _catch_up(manager, caller, name)
        with shown_to(manager.database, manager.store, caller, name, reveal=True) as masking:
            numbers = [_record_named(masking, each) for each in named]
        made = decide(manager.logs, caller, name, *numbers, *further)
        with shown_to(manager.database, manager.store, caller, name) as masking:
            _show_decisions(masking, [made], as_json=as_json)


class _NamedDecision(EntityDecisionView):
    records: str


def _show_decisions(masking: SetMasking, made: list[EntityDecisionView], *, as_json: bool) -> None:
    names = {} if as_json else _names_in(masking, made)
    named = (_NamedDecision(**vars(each), records=_records_of(each, names)) for each in made)
    show_table(made if as_json else named, _DECISION, as_json=as_json)


def _names_in(masking: SetMasking, made: list[EntityDecisionView]) -> dict[int, str]:
    """Name the decisions' records by feed and key, as far as they are held and no secret."""
    found = named_keys(masking, {n for each in made for n in (each.record, *each.others)})
    return {number: _key(each) for number, each in found.items() if each.key != MASK}


def _records_of(made: EntityDecisionView, names: dict[int, str]) -> str:
    return ", ".join(names.get(each, str(each)) for each in (made.record, *made.others))


def _record_named(masking: SetMasking, text: str) -> int:
    feed, _, key = text.partition("/")
    if not key:
        return _number(text)
    rows = masking.stored.held("entity", [entities.entity_of_key(masking, feed, key)])
    own = {k: n for n, f, k in rows.select("number", "feed", "key").rows() if f == feed}
    return int(next(own[each] for each in spellings_of(key) if each in own))


def _number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise FcdError(f"give a number, or a feed and a key as FEED/KEY, unlike '{text}'")
    return int(text)


def _entity_in_words(view: EntityView, decided: dict[int, str]) -> Iterator[str]:
    names = {each.number: _key(each) for each in view.records}
    yield f"entity {view.id}: {count_of(len(names), 'record') if names else 'it has ended'}"
    for term, origin in view.origins.items():
        source = f"from {names[origin.record]}: " if origin.record in names else ""
        yield f"  {term} = '{view.golden[term] or ''}' ({source}{origin.sentence})"
    sections = {
        "Records": [f"{e.number}  {_key(e)}  {_values(e.values)}" for e in view.records],
        "Links": [
            f"{names[e.record]} and {names[e.other]}, score {e.score:.1f}: {_evidence(e.evidence)}"
            for e in view.links
        ],
        "Unsure": [line for pair in view.unsure for line in _pair_in_words(pair)],
        "Decisions": [_decision_in_words(each, decided) for each in view.decisions],
        "History": [
            f"{e.at:%Y-%m-%d %H:%M:%S} UTC  entity {e.entity} {e.kind}"
            + (f" into {e.other}" if e.other else "")
            for e in view.events
        ],
    }
    for title, lines in sections.items():
        yield from ("", title, *(f"  {line}" for line in lines)) if lines else ()


def _decision_in_words(made: EntityDecisionView, names: dict[int, str]) -> str:
    what = f"{made.term} of " * bool(made.term) + _records_of(made, names)
    why = f": {made.reason}" if made.reason else ""
    return f"{made.number}  {made.kind} {what}, by {made.author}{why}"


def _pair_in_words(pair: PairView) -> Iterator[str]:
    yield f"score {pair.score:.1f}: {_evidence(pair.evidence)}"
    for each in (pair.record, pair.other):
        yield f"  {each.number}  {_key(each)}  {_values(each.values)}"


def _evidence(evidence: list[EvidenceView]) -> str:
    return "; ".join(each.sentence for each in evidence) or "all compared terms are spelt alike"


def _key(record: KeyView) -> str:
    return f"{record.feed}/{record.key}"


def _values(values: Values) -> str:
    return " | ".join(filter(None, values.values()))
