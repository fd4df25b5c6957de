"""`fcd rules` and `fcd lists`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from sqlmodel import Session

from fcd.access import OPERATOR
from fcd.errors import Place
from fcd.readers.source import Source
from fcd.rule_files import load_rules, portable_document
from fcd.rules.document import Node
from fcd.rules.model import Party, Role
from fcd.rules.yaml_text import write_yaml
from fcd.scoring.plan import Plan
from fcd.scoring.program import verify
from fcd.storage.pages import every
from fcd_app.cli.state import Organization, reading, show, show_table, writing
from fcd_app.cli.terminal import AsJson, complain, print_json
from fcd_app.settings import load_settings
from fcd_dictionary import reference_lists, rule_sets
from fcd_dictionary.compatibility import Compatibility
from fcd_manager.applications import ensure_organization

app = typer.Typer(no_args_is_help=True, add_completion=False)
lists_app = typer.Typer(no_args_is_help=True, add_completion=False)

Version = Annotated[int | None, typer.Option(min=1, max=2**31 - 1)]
Wanted = Annotated[
    Compatibility | None, typer.Option(help="Kept for later versions; at first it is backward.")
]


@app.command()
def add(
    name: str,
    file: Path,
    compatibility: Wanted = None,
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """Register a rule file, with the lists beside it, as the active version of a rule set."""
    with writing() as session:
        view = register_file(session, name, file, OPERATOR.owner(organization), compatibility)
    show(view, f"{name}: version {view.active_version} is active", as_json=as_json)


@app.command()
def compare(
    name: str, file: Path, organization: Organization = None, as_json: AsJson = False
) -> None:
    """Name what a rule file would break, backward and forward. Exits 1 if anything."""
    with reading() as session:
        document = document_of(session, file, OPERATOR.owner(organization))
        limits = load_settings().limits
        found = rule_sets.compare_rules(session, OPERATOR, name, document, limits, organization)
    if as_json:
        print_json(found)
    else:
        typer.echo("\n".join(found) or "fully compatible")
    raise typer.Exit(int(bool(found)))


@app.command()
def rollback(
    name: str, version: Version = None, organization: Organization = None, as_json: AsJson = False
) -> None:
    """Make a version active; by default, the one before."""
    with writing() as session:
        view = rule_sets.activate(session, OPERATOR.owner(organization), name, version)
    show(view, f"{name}: version {view.active_version} is active", as_json=as_json)


@app.command("show")
def show_rules(
    name: str, version: Version = None, organization: Organization = None, as_json: AsJson = False
) -> None:
    """Print a version as a rule file; by default, the active one."""
    with reading() as session:
        document = rule_sets.rules_document(session, OPERATOR.owner(organization), name, version)
    if as_json:
        print_json(document)
    else:
        typer.echo(write_yaml(document), nl=False)


@app.command("list")
def list_rule_sets(as_json: AsJson = False) -> None:
    """List the rule sets."""
    with reading() as session:
        found = every(partial(rule_sets.list_rule_sets, session, OPERATOR))
        show_table(
            found, ["organization", "name", "active_version", "compatibility"], as_json=as_json
        )


@lists_app.command("add")
def add_list(
    name: str, file: str, organization: Organization = None, as_json: AsJson = False
) -> None:
    """Register a file as the latest version of a reference list."""
    with writing() as session:
        owner = ensure_organization(session, OPERATOR.owner(organization))
        view = reference_lists.register_list(session, OPERATOR, name, Source.at(file), owner)
    show(view, f"{name}: version {view.version}, {view.rows:,} rows", as_json=as_json)


@lists_app.command("show")
def show_list(name: str, version: Version = None, organization: Organization = None) -> None:
    """Print a list as CSV."""
    with reading() as session:
        rows = reference_lists.list_content(session, OPERATOR.owner(organization), name, version)
    rows.write_csv(sys.stdout.buffer)


@lists_app.command("list")
def list_lists(as_json: AsJson = False) -> None:
    """List the reference lists."""
    with reading() as session:
        found = every(partial(reference_lists.list_lists, session, OPERATOR))
        show_table(found, ["organization", "name", "version", "columns", "rows"], as_json=as_json)


def register_file(
    session: Session, name: str, file: Path, owner: str, compatibility: Compatibility | None
) -> rule_sets.RuleSetView:
    document, limits = (
        document_of(session, file, ensure_organization(session, owner)),
        load_settings().limits,
    )
    return rule_sets.register_rules(
        session, OPERATOR, name, document, limits, compatibility=compatibility, organization=owner
    )


def document_of(session: Session, file: Path, owner: str) -> Node:
    """The file is tried as it is first, because only then do its errors have lines."""
    rules = load_rules(file, reference_lists.list_finder(session, owner))
    verify(Plan.of([Party(file.stem, Role.FEED, rules)]))
    for warning in rules.warnings:
        complain("warning", warning)
    return Node.of(portable_document(file), Place(str(file)))
