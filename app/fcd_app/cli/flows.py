"""`fcd flows` imports, exports, traces and validates the concept flows, and discovers them."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from sqlmodel import Session

from fcd.errors import FcdError, OutputError, Place, count_of
from fcd.readers.options import ReadOptions
from fcd_120.flows import discovery
from fcd_120.flows.analysis import tracing, validation
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.editing import flows
from fcd_120.flows.files import exporting, reports
from fcd_120.flows.files.importing import import_network
from fcd_120.flows.files.rows import read_folder
from fcd_120.flows.model import Mode
from fcd_120.flows.network import network_of
from fcd_app.cli import input_options as file_options
from fcd_app.cli.installation import caller_within, managing, reading, writing
from fcd_app.cli.options import Organization, Why
from fcd_app.cli.terminal import AsJson, complain, print_json, print_text, say, show, show_table
from fcd_manager.access.applications import ensure_organization
from fcd_manager.history.lineage import hand_over
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

Whose = Annotated[
    str | None, typer.Option("--organization", help="Whose network. The default is 'default'.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="TAXONOMY=ELEMENT", help="Repeat it: OR within a taxonomy, and AND across them."
    ),
]
FilterMode = Annotated[
    Mode, typer.Option(help="'exact' wants flows that carry a chosen element whole.")
]


def known_owner(session: Session, organization: str | None) -> str:
    """Refuse a misspelt name, which would pass for an empty and so valid network."""
    return caller_within(session, organization).owner()


def loaded(organization: str | None) -> Network:
    with reading() as session:
        return network_of(session, known_owner(session, organization))


app = typer.Typer(no_args_is_help=True)


@app.command("import")
def import_folder(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove what the files do not name.")
    ] = False,
    organization: Organization = None,
    as_json: AsJson = False,
    encoding: file_options.Encoding = None,
    delimiter: file_options.Delimiter = None,
    quote: file_options.Quote = None,
    escape: file_options.Escape = None,
    header_row: file_options.HeaderRow = None,
    sheet: file_options.Sheet = None,
) -> None:
    """Read taxonomies.csv, systems.csv and flows.csv: all or nothing, and harmless to repeat."""
    given = file_options.FileOptions(
        encoding, delimiter, quote, escape, header_row, sheet=sheet
    ).given
    sheets = read_folder(folder, ReadOptions(**given))
    with writing(create=True) as session:
        owner = ensure_organization(session, OPERATOR.owner(organization))
        imported = import_network(session, owner, sheets, replace=replace)
    for warning in imported.warnings:
        complain("warning", warning)
    show(imported, imported.in_words(), as_json=as_json)


@app.command()
def export(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]")] = None,
    rdf: Annotated[bool, typer.Option("--rdf", help="Print the network as Turtle.")] = False,
    organization: Whose = None,
) -> None:
    """Write the three files that `import` reads, and network.ttl, into a folder."""
    if rdf == (folder is not None):
        raise FcdError("name a folder, or give --rdf")
    network, owner = loaded(organization), OPERATOR.owner(organization)
    if folder is None:
        print_text(exporting.exported(network, owner, "network.ttl").decode())
        return
    files = {
        folder / name: exporting.exported(network, owner, name) for name in exporting.FILE_NAMES
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            _partial(path).write_bytes(content)
        for path in files:  # only now, so that a full disk leaves an earlier export whole
            _partial(path).replace(path)
    except OSError as error:
        raise OutputError(f"cannot be written: {error.strerror}", Place(str(folder))) from error
    say([f"Written to {folder}: {', '.join(exporting.FILE_NAMES)}"])


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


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


Days = Annotated[
    int, typer.Option(min=1, max=discovery.MOST_DAYS, help="What is older counts as not seen.")
]

_FIELDS = (
    "producer",
    "consumer",
    "state",
    "last_seen_at",
    "quality",
    "undeclared_concepts",
    "seen_in",
)


class _FlowLine(discovery.Discovered):
    """A line shows a discovered flow, with further columns that sum up several fields."""

    quality: str
    seen_in: list[str]


def _line(flow: discovery.Discovered) -> _FlowLine:
    levels = {"complete": flow.completeness, "accurate": flow.accuracy}
    quality = [f"{level:.2f}% {word}" for word, level in levels.items() if level is not None]
    if assertions := flow.assertions_passed + flow.assertions_failed:
        quality.append(f"{flow.assertions_passed:,} of {count_of(assertions, 'assertion')} passed")
    seen_in = [f"feed {name}" for name in flow.feeds] + [f"job {name}" for name in flow.jobs]
    return _FlowLine(**flow.model_dump(), quality=", ".join(quality), seen_in=seen_in)


@app.command()
def discover(
    state: Annotated[discovery.State | None, typer.Option(help="Only these.")] = None,
    days: Days = discovery.DAYS,
    organization: Whose = None,
    as_json: AsJson = False,
) -> None:
    """Compare the declared flows with those seen in feeds and OpenLineage events."""
    with managing() as (manager, _caller):
        hand_over(manager.database, manager.store, manager.lineage)
        with manager.database.read() as session:
            found = discovery.Discovery(session, known_owner(session, organization), days)
            flows = every(partial(found.page, state=state))
            show_table(flows if as_json else map(_line, flows), _FIELDS, as_json=as_json)


@app.command()
def accept(
    producer: str,
    consumer: str,
    days: Days = discovery.DAYS,
    organization: Whose = None,
    reason: Why = None,
    as_json: AsJson = False,
) -> None:
    """Declare what is seen between two systems."""
    with managing(reason=reason) as (manager, caller):
        hand_over(manager.database, manager.store, manager.lineage)
        with manager.database.read() as session:
            owner = known_owner(session, organization)
        flow = discovery.accept(manager.database.used_by(caller), owner, producer, consumer, days)
    if as_json:
        print_json(flow.model_dump())
    else:
        print_text(reports.text_of(reports.flow_lines([flow])))
