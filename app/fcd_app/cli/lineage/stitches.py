"""`fcd lineage stitch` joins what the events leave apart."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Literal

import typer
from pydantic import BaseModel

from fcd_120.lineage.names import NodeKind
from fcd_120.lineage.queries.models import Node
from fcd_120.lineage.queries.nodes import find_node
from fcd_120.lineage.stewardship import stitches, suggestions
from fcd_120.lineage.stewardship.stitches import NewStitch, Stitch
from fcd_120.lineage.stewardship.suggestions import Suggestion
from fcd_app.cli.installation import caller_within, reading, writing_as
from fcd_app.cli.lineage.options import NAME_WIDTH, Namespace, Within
from fcd_app.cli.options import ActingAs, Why
from fcd_app.cli.terminal import AsJson, print_json, say, show_table
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True, help="Join what the events leave apart.")

# Typer takes one Literal, and no union of two.
Kind = Literal["same", "different", "data_flow", "control_flow", "call"]


class _StitchLine(BaseModel, extra="allow"):
    source: str
    target: str


@app.command()
def add(
    source: Annotated[str, typer.Argument(help="A data set; for a flow or a call, a job.")],
    target: str,
    kind: Annotated[Kind, typer.Option(help="'different' only ends a suggestion.")] = "same",
    namespace: Namespace = None,
    to_namespace: Annotated[
        str | None, typer.Option(metavar="NS", help="The target's, if it is another.")
    ] = None,
    column: Annotated[str | None, typer.Option(metavar="C", help="Stitch columns.")] = None,
    to_column: Annotated[
        str | None, typer.Option(metavar="C", help="The target's, if it has another name.")
    ] = None,
    organization: Within = None,
    acting_as: ActingAs = None,
    reason: Why = None,
    as_json: AsJson = False,
) -> None:
    """Declare that two data sets or columns are one, or that one job leads to another."""
    of_kind: NodeKind = "dataset" if kind in ("same", "different") else "job"
    with writing_as(acting_as, reason) as (session, actor):
        caller = caller_within(session, organization, actor)
        find = partial(find_node, session, caller, kind=of_kind)
        first = find(source, namespace, column=column or to_column)
        second = find(target, to_namespace or namespace, column=to_column or column)
        new = NewStitch(kind=kind, source=first.id, target=second.id)
        stitch = stitches.add_stitch(session, caller, new)
    if as_json:
        print_json(stitch.model_dump(mode="json"))
    else:
        _show([stitch], ("id", "kind", "source", "target"), as_json=False)


@app.command()
def remove(
    stitch_id: Annotated[str, typer.Argument(metavar="ID")],
    acting_as: ActingAs = None,
    reason: Why = None,
) -> None:
    """Undo a stitch."""
    with writing_as(acting_as, reason) as (session, caller):
        stitches.remove_stitch(session, caller, stitch_id)
    say([f"removed the stitch {stitch_id}"])


@app.command("list")
def list_stitches(organization: Within = None, as_json: AsJson = False) -> None:
    """List the stitches."""
    with reading() as session:
        found = every(
            partial(stitches.list_stitches, session, caller_within(session, organization))
        )
        _show(found, ("id", "kind", "source", "target", "author"), as_json=as_json)


@app.command()
def suggest(organization: Within = None, as_json: AsJson = False) -> None:
    """List names that probably mean one data set or column, the likeliest first."""
    with reading() as session:
        found = every(
            partial(suggestions.suggest_stitches, session, caller_within(session, organization))
        )
        _show(found, ("score", "source", "target", "reasons"), as_json=as_json)


def _show(pairs: Iterable[Stitch | Suggestion], fields: tuple[str, ...], *, as_json: bool) -> None:
    lines = (
        _StitchLine(**{**dict(each), "source": _named(each.source), "target": _named(each.target)})
        for each in pairs
    )
    show_table(pairs if as_json else lines, fields, as_json=as_json, widest=NAME_WIDTH)


def _named(node: Node) -> str:
    return f"{node.title} ({node.namespace})"
