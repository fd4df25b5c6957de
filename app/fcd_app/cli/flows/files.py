"""`fcd flows import` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError, OutputError, Place
from fcd.readers.options import ReadOptions
from fcd_120.flows.files import exporting
from fcd_120.flows.files.importing import import_network
from fcd_120.flows.files.rows import read_folder
from fcd_app.cli import reading as file_options
from fcd_app.cli.flows.options import Whose, loaded
from fcd_app.cli.state import Organization, say, show, writing
from fcd_app.cli.terminal import AsJson, complain, print_text
from fcd_manager.access.applications import ensure_organization
from fcd_runtime.callers import OPERATOR

app = typer.Typer()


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
