"""`fcd flows trace` and `validate`."""

from typing import Annotated

import typer

from fcd.errors import FcdError
from fcd_120.flows.analysis import tracing, validation
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.files import reports
from fcd_app.cli.flows.options import FilterMode, Where, Whose, loaded
from fcd_app.cli.terminal import AsJson, print_json, print_text

app = typer.Typer()

AsCsv = Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")]


@app.command()
def trace(
    system: str,
    up: Annotated[bool, typer.Option("--up", help="Where its data comes from.")] = False,
    down: Annotated[bool, typer.Option("--down", help="Where its data goes.")] = False,
    where: Where = None,
    mode: FilterMode = "any",
    organization: Whose = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """List the systems that some of a system's data passes through, and what each flow carries."""
    if up == down:
        raise FcdError("give either --up or --down")
    _refuse_both(as_json, as_csv)
    network = loaded(organization)
    chosen = FlowFilter(network.space, where or (), mode)
    reach = tracing.trace(network, system, "up" if up else "down", chosen)
    if as_json:
        print_json(reach.summary(carries=True).model_dump())
    elif as_csv:
        print_text(reports.trace_csv(network, reach).decode())
    else:
        print_text(reports.text_of(reports.trace_lines(network, reach)))


@app.command()
def validate(
    systems: Annotated[list[str] | None, typer.Argument(help="Only these; else all.")] = None,
    where: Where = None,
    mode: FilterMode = "any",
    organization: Whose = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Find systems that send what they neither create nor receive. Exits 1 if there are any."""
    _refuse_both(as_json, as_csv)
    network = loaded(organization)
    found = validation.validate(
        network, FlowFilter(network.space, where or (), mode), systems or None
    )
    if as_json:
        print_json(found.model_dump())
    elif as_csv:
        print_text(reports.validation_csv(network, found).decode())
    else:
        print_text(reports.text_of(reports.validation_lines(found)))
    raise typer.Exit(1 if found.failed else 0)


def _refuse_both(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise FcdError("give --json or --csv, not both")
