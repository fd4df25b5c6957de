"""`fcd rules` and `fcd lists` keep the registered rule sets and reference lists."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from sqlmodel import Session

from fcd.contracts import contract_of
from fcd.errors import FcdError, Place, RuleError
from fcd.readers.source import Source
from fcd.rule_files import any_list, load_rules, portable_document, split_choice
from fcd.rule_schema import rule_schema
from fcd.rules.document import Node
from fcd.rules.model import Party, Role
from fcd.rules.yaml_writing import write_yaml
from fcd.scoring.plan import Plan
from fcd.scoring.program import verify
from fcd_app.cli.input_options import InputOptions
from fcd_app.cli.installation import reading, writing
from fcd_app.cli.options import Organization, with_option_groups
from fcd_app.cli.terminal import AsJson, complain, print_json, print_text, say, show, show_table
from fcd_app.settings import load_settings
from fcd_dictionary.lists import reference_lists
from fcd_dictionary.rule_sets import edits, rule_sets
from fcd_dictionary.rule_sets.compatibility import Compatibility
from fcd_manager.access.applications import ensure_organization
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)
lists_app = typer.Typer(no_args_is_help=True)

Version = Annotated[int | None, typer.Option(min=1, max=2**31 - 1)]
CompatibilityOption = Annotated[
    Compatibility | None, typer.Option(help="Kept for later versions; at first it is backward.")
]


@app.command()
def add(
    name: str,
    file: Path,
    compatibility: CompatibilityOption = None,
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """Register a rule file with its lists, or a data contract, as a rule set's active version."""
    with writing(create=True) as session:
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
        say(found or ["fully compatible"])
    raise typer.Exit(int(bool(found)))


@app.command()
def rollback(
    name: str, version: Version = None, organization: Organization = None, as_json: AsJson = False
) -> None:
    """Make a version active; by default, the one that was active before."""
    with writing() as session:
        view = rule_sets.activate(session, OPERATOR.owner(organization), name, version)
    show(view, f"{name}: version {view.active_version} is active", as_json=as_json)


@app.command("show")
def show_rules(
    name: str, version: Version = None, organization: Organization = None, as_json: AsJson = False
) -> None:
    """Print a version as a rule file; by default, the active one."""
    with reading() as session:
        owner = OPERATOR.owner(organization)
        version = version or rule_sets.active_version(session, owner, name)
        if as_json:
            print_json(rule_sets.rules_document(session, owner, name, version))
        else:
            print_text(edits.file_of_version(session, owner, name, version))


@app.command()
def export(
    rules: Annotated[str, typer.Argument(help="A rule file, or a registered rule set's name.")],
    version: Version = None,
    organization: Organization = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse rules that the standard cannot say.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print rules as a data contract of the Open Data Contract Standard 3.1."""
    path = Path(split_choice(rules)[0])
    if path.is_file() or path.name != rules or path.suffix.lower() in (".yaml", ".yml", ".json"):
        if version or organization:
            raise FcdError("--version and --organization are for a registered rule set")
        # A list that is no file may be a registered one, so it stays a name.
        verify(Plan.of([Party(path.stem, Role.FEED, load_rules(rules, any_list))]))
        exported = contract_of(portable_document(rules), path.stem)
    else:
        with reading() as session:
            owner = OPERATOR.owner(organization)
            version = version or rule_sets.active_version(session, owner, rules)
            document = rule_sets.active_rules(session, owner, rules, version).to_document()
        exported = contract_of(document, rules, version)
    if strict and exported.warnings:
        raise RuleError("\n".join(exported.warnings))
    for warning in exported.warnings:
        complain("warning", warning)
    if as_json:
        print_json(exported.contract)
    else:
        print_text(write_yaml(exported.contract))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a rule file, for editors."""
    print_json(rule_schema())


@app.command("list")
def list_rule_sets(as_json: AsJson = False) -> None:
    """List the rule sets."""
    with reading() as session:
        found = every(partial(rule_sets.list_rule_sets, session, OPERATOR))
        show_table(
            found, ["organization", "name", "active_version", "compatibility"], as_json=as_json
        )


@lists_app.command("add")
@with_option_groups
def add_list(
    name: str,
    file: str,
    organization: Organization = None,
    as_json: AsJson = False,
    *,
    input_options: InputOptions,
) -> None:
    """Register a file as the latest version of a reference list."""
    opened = input_options.open(file)
    with writing(create=True) as session:
        owner = ensure_organization(session, OPERATOR.owner(organization))
        view = reference_lists.register_list(
            session, OPERATOR, name, opened.table, Place(opened.name), owner
        )
    for warning in view.warnings:
        complain("warning", warning)
    show(view, f"{name}: version {view.version}, {view.rows:,} rows", as_json=as_json)


@lists_app.command("show")
def show_list(name: str, version: Version = None, organization: Organization = None) -> None:
    """Print a list as CSV."""
    with reading() as session:
        rows = reference_lists.list_content(session, OPERATOR.owner(organization), name, version)
    print_text(rows.write_csv())


@lists_app.command("list")
def list_lists(as_json: AsJson = False) -> None:
    """List the reference lists."""
    with reading() as session:
        found = every(partial(reference_lists.list_lists, session, OPERATOR))
        show_table(found, ["organization", "name", "version", "columns", "rows"], as_json=as_json)


def register_file(
    session: Session, name: str, file: Path, owner: str, compatibility: Compatibility | None
) -> rule_sets.RuleSetView:
    document = document_of(session, file, ensure_organization(session, owner))
    limits = load_settings().limits
    return rule_sets.register_rules(
        session,
        OPERATOR,
        name,
        document,
        limits,
        compatibility=compatibility,
        organization=owner,
        file=Source.at(split_choice(file)[0]),
    )


def document_of(session: Session, file: Path, owner: str) -> Node:
    """Read a rule file for storing. It is tried as it is first, so that its errors have lines."""
    rules = load_rules(file, reference_lists.list_finder(session, owner))
    verify(Plan.of([Party(file.stem, Role.FEED, rules)]))
    for warning in (*rules.warnings, *(rule.warning for rule in rules.not_run)):
        complain("warning", warning)
    return Node.of(portable_document(file), Place(str(file)))
