"""`fcd lineage sql` and `drill` follow the columns and the rows of SQL views."""

import json
import logging
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fcd.databases import parse_url
from fcd.errors import FcdError, InputError, NotFoundError, count_of, suggest
from fcd_app.cli.installation import reading, writing
from fcd_app.cli.options import Organization
from fcd_app.cli.terminal import AsJson, Exit, complain, print_json, print_text, say
from fcd_app.installation import is_installed
from fcd_app.settings import load_settings
from fcd_runtime.callers import OPERATOR

if TYPE_CHECKING:
    from sqlalchemy import URL

    from fcd_120.sql.definitions import Definitions

app = typer.Typer(no_args_is_help=True)

_FILES = "For files"

AskPassword = Annotated[
    bool, typer.Option("--ask-password", help="Ask for the database's password.")
]


@app.command()
def sql(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="FILE... | URL", help="SQL files, folders, or a database."),
    ],
    views: Annotated[
        list[str] | None, typer.Option("--view", help="Only this one; may be repeated.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(help="Such as postgres://host:5432. Files need it.")
    ] = None,
    database: Annotated[
        str | None, typer.Option(help="For names that give none.", rich_help_panel=_FILES)
    ] = None,
    schema: Annotated[
        str | None, typer.Option(help="For names that give none.", rich_help_panel=_FILES)
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(help="By default, the namespace's.", rich_help_panel=_FILES)
    ] = None,
    only_events: Annotated[
        bool, typer.Option("--events", help="Print the OpenLineage events, and store nothing.")
    ] = False,
    ask_password: AskPassword = False,
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """Derive column lineage from view definitions, and store it. Exits 1 if some are unreadable."""
    from fcd_120.exchanges.table_names import naming_of_files
    from fcd_120.sql import definitions, scripts
    from fcd_120.sql.columns import ViewAnalyser
    from fcd_120.sql.events import event_of

    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    if not any("://" in each for each in sources):
        found = scripts.of_files(sources, *naming_of_files(namespace, database, schema, dialect))
    elif len(sources) > 1 or database or schema or dialect:
        raise FcdError(
            "a database URL goes alone: without files, --database, --schema or --dialect"
        )
    else:
        found = definitions.of_database(_url(sources[0], ask_password=ask_password), namespace)
    lineages = ViewAnalyser(found).lineages(_chosen(found, views or []))
    unread = [] if views else list(map(str, found.unread))
    warnings = [each.definition.place.describe(text) for each in lineages for text in each.warnings]
    for text in warnings:
        complain("warning", text)
    for text in unread:
        complain("error", text)
    dropped = [] if views or only_events else _dropped(found, organization)
    if not lineages and not dropped:
        raise InputError("no view's definition was found")
    now = datetime.now(UTC)
    events = [event_of(each, found.namespace, found.dialect, now) for each in lineages]
    if only_events:
        print_text("".join(f"{json.dumps(event, ensure_ascii=False)}\n" for event in events))
    else:
        _store([*events, *_events_of_drops(found, dropped, now)], organization)
        told = {"dropped": dropped, "warnings": warnings, "unread": unread}
        _report(found.namespace, events, told, as_json=as_json)
    raise typer.Exit(1 if unread else Exit.PASSED)


@app.command()
def drill(
    url: Annotated[str, typer.Argument(metavar="URL", help="SQLite, PostgreSQL or MariaDB.")],
    view: Annotated[str, typer.Option(help="Such as orders or sales.orders.", show_default=False)],
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="As many as it takes to name one row."),
    ] = None,
    null: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="In that row it is NULL.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="The most rows to show of each step.")] = 100,
    queries: Annotated[bool, typer.Option("--queries", help="Show the tracing queries.")] = False,
    ask_password: AskPassword = False,
    as_json: AsJson = False,
) -> None:
    """Trace one row of a view, step by step, to the rows of the tables that made it."""
    from fcd_120.sql.drill import drill as drill_down
    from fcd_app.cli.lineage.drill_wording import in_words

    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    found = drill_down(_url(url, ask_password=ask_password), view, where or (), null or (), limit)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        say(in_words(found, with_queries=queries))


def _url(text: str, *, ask_password: bool) -> "URL":
    url = parse_url(text)
    if not ask_password:
        return url
    return url.set(password=typer.prompt("Password", hide_input=True, err=True))


def _chosen(found: "Definitions", asked: list[str]) -> list[str]:
    """Find the views that were asked for. A name may leave out its first parts."""
    chosen = []
    for name in asked:
        ending = f".{name}".lower()
        if not (meant := [each for each in found.views if f".{each}".lower().endswith(ending)]):
            for error in found.unread:
                complain("error", str(error))
            raise NotFoundError(f"there is no view '{name}'{suggest(name, found.views)}")
        chosen += meant
    return list(dict.fromkeys(chosen or found.views))


def _dropped(found: "Definitions", organization: str | None) -> list[str]:
    from fcd_120.sql.dropped import dropped_views

    if not is_installed(load_settings()):
        return []
    with reading() as session:
        return dropped_views(session, OPERATOR.owner(organization), found)


def _events_of_drops(found: "Definitions", names: list[str], now: datetime) -> list[dict[str, Any]]:
    from fcd_120.sql.events import events_of_drop

    events = []
    for name in names:
        events += events_of_drop(name, found.namespace, now, is_table_now=name in found.columns)
    return events


def _store(events: list[dict[str, Any]], organization: str | None) -> None:
    from fcd_120.lineage.accepting import record_events_in
    from fcd_manager.access.applications import ensure_organization

    with writing(create=True) as session:
        owner = ensure_organization(session, OPERATOR.owner(organization))
        for event, outcome in zip(events, record_events_in(session, owner, events), strict=True):
            if outcome.reason:
                raise InputError(f"{event['job']['name']}: {outcome.reason}")


def _report(
    namespace: str, events: list[dict[str, Any]], told: dict[str, list[str]], *, as_json: bool
) -> None:
    views = [
        {
            "name": event["job"]["name"],
            "inputs": [each["name"] for each in event["inputs"]],
            "columns": event["outputs"][0]["facets"]["columnLineage"]["fields"],
        }
        for event in events
    ]
    if as_json:
        print_json({"namespace": namespace, "views": views, **told})
        return
    for view in views:
        inputs = ", ".join(view["inputs"]) or "no table"
        say([f"{view['name']}: {count_of(len(view['columns']), 'column')} from {inputs}"])
    say(f"{name}: dropped" for name in told["dropped"])
    say([f"Stored the lineage of {count_of(len(views), 'view')} in the namespace {namespace}."])
