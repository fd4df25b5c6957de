"""`fcd flows list` and `systems`."""

from functools import partial
from typing import Annotated

import typer

from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.editing import flows
from fcd_120.flows.files import reports
from fcd_app.cli.flows.options import FilterMode, Where, Whose, loaded
from fcd_app.cli.state import show_table
from fcd_app.cli.terminal import AsJson, print_json, print_text
from fcd_runtime.storage.pages import every

app = typer.Typer()


@app.command("list")
def list_flows(
    producer: Annotated[str | None, typer.Option("--from", metavar="SYSTEM")] = None,
    consumer: Annotated[str | None, typer.Option("--to", metavar="SYSTEM")] = None,
    where: Where = None,
    mode: FilterMode = "any",
    organization: Whose = None,
    as_json: AsJson = False,
) -> None:
    """List the declared flows with their boundary groups."""
    network = loaded(organization)
    chosen = FlowFilter(network.space, where or (), mode)
    found = every(partial(flows.list_flows, network, chosen, producer=producer, consumer=consumer))
    if as_json:
        print_json([flow.model_dump() for flow in found])
    else:
        print_text(reports.text_of(reports.flow_lines(found)))


@app.command()
def systems(organization: Whose = None, as_json: AsJson = False) -> None:
    """List the systems."""
    found = loaded(organization).systems.values()
    show_table(found, ["name", "type", "aliases", "description"], as_json=as_json)
