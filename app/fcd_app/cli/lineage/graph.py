"""`fcd lineage trace`, `search`, `show`, `runs` and `run` ask about the graph."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import typer
from pydantic import BaseModel
from sqlmodel import Session

from fcd.errors import FcdError
from fcd_120.lineage.names import NodeKind
from fcd_120.lineage.queries import nodes, runs, traces
from fcd_120.lineage.queries.details import node_details
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.models import Direction, RunState
from fcd_120.lineage.rebuilding import is_rebuilding
from fcd_app.cli.installation import caller_within, reading
from fcd_app.cli.lineage import wording
from fcd_app.cli.lineage.options import (
    NAME_WIDTH,
    At,
    Column,
    IsJob,
    Limit,
    Namespace,
    NodeName,
    Within,
)
from fcd_app.cli.terminal import AsJson, complain, print_json, say, show_table
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)


@app.command()
def trace(
    name: NodeName,
    namespace: Namespace = None,
    up: Annotated[bool, typer.Option("--up", help="What it comes from.")] = False,
    down: Annotated[bool, typer.Option("--down", help="What is made from it.")] = False,
    column: Column = None,
    job: IsJob = False,
    depth: Annotated[int | None, typer.Option(min=1, metavar="N", help="So many steps.")] = None,
    at: At = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Also the edges replaced since then.")
    ] = None,
    direct_only: Annotated[
        bool,
        typer.Option("--direct-only", help="Without columns that only filter, join or group."),
    ] = False,
    organization: Within = None,
    as_json: AsJson = False,
) -> None:
    """List all that lies upstream or downstream of a data set, a job or a column."""
    if up == down:
        raise FcdError("give either --up or --down")
    when = When.of(at, since)
    way: Direction = "up" if up else "down"
    with _graph() as session:
        caller = caller_within(session, organization)
        kind: NodeKind | None = "job" if job else None
        start = nodes.find_node(session, caller, name, namespace, kind=kind, column=column).id
        found = traces.trace(
            session, caller, start, way, when, depth=depth, direct_only=direct_only
        )
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif steps := wording.steps_of(found):
        show_table(steps, list(wording.TraceLine.model_fields), as_json=False, widest=NAME_WIDTH)
    else:
        say([f"nothing lies {way}stream of {found.start.title}"])


@app.command()
def search(
    words: Annotated[list[str] | None, typer.Argument(help="In the name or namespace.")] = None,
    kind: NodeKind | None = None,
    namespace: Annotated[str | None, typer.Option(metavar="NS", help="Only in this one.")] = None,
    organization: Within = None,
    as_json: AsJson = False,
) -> None:
    """List the data sets and jobs, or the columns."""
    fields = ["kind", "namespace", "name", "column" if kind == "column" else "state"]
    with _graph() as session:
        asked = session, caller_within(session, organization), " ".join(words or [])
        found = list(every(partial(nodes.search_nodes, *asked, kind=kind, namespace=namespace)))
    if len({each.organization for each in found}) > 1:
        fields.insert(0, "organization")
    if any(each.is_dropped for each in found):
        fields.append("is_dropped")
    show_table(found, fields, as_json=as_json, widest=NAME_WIDTH)


@app.command("show")
def show_node(
    name: NodeName,
    namespace: Namespace = None,
    column: Column = None,
    job: IsJob = False,
    at: At = None,
    organization: Within = None,
    as_json: AsJson = False,
) -> None:
    """Show a node's columns, quality and latest runs. With --json, its facets too."""
    with _graph() as session:
        caller = caller_within(session, organization)
        kind: NodeKind | None = "job" if job else None
        node = nodes.find_node(session, caller, name, namespace, kind=kind, column=column)
        details = node_details(session, caller, node.id, When.of(at))
    if as_json:
        print_json(details.model_dump(mode="json"))
        return
    say(wording.of_node(details))
    tables: list[tuple[Sequence[BaseModel], Sequence[str]]] = [
        (details.columns, ("name", "type", "concept", "description")),
        (details.runs, wording.RUN_FIELDS),
    ]
    for rows, fields in tables:
        if rows:
            say([""])
            show_table(rows, fields, as_json=False)


@app.command("runs")
def list_runs(
    name: Annotated[str, typer.Argument(metavar="JOB")],
    namespace: Namespace = None,
    state: RunState | None = None,
    at: At = None,
    limit: Limit = 50,
    organization: Within = None,
    as_json: AsJson = False,
) -> None:
    """List a job's runs, newest first."""
    with _graph() as session:
        caller = caller_within(session, organization)
        job = nodes.find_node(session, caller, name, namespace, kind="job").id
        found = every(partial(runs.list_runs, session, caller, job, when=When.of(at), state=state))
        show_table(found, wording.RUN_FIELDS, as_json=as_json, limit=limit)


@app.command("run")
def show_run(run_id: str, organization: Within = None, as_json: AsJson = False) -> None:
    """Show one run. With --json, its facets too."""
    with _graph() as session:
        details = runs.run_details(session, caller_within(session, organization), run_id)
    if as_json:
        print_json(details.model_dump(mode="json"))
    else:
        say(wording.of_run(details))


@contextmanager
def _graph() -> Iterator[Session]:
    with reading() as session:
        if is_rebuilding(session):
            advice = "if none is running, start `fcd lineage rebuild` again"
            complain("warning", f"the graph is not whole until its rebuild ends; {advice}")
        yield session
