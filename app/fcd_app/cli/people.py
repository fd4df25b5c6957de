"""`fcd user`."""

import sys
from functools import partial
from typing import Annotated

import typer

from fcd_app.cli.state import Organization, reading, show_table, writing
from fcd_app.cli.terminal import AsJson
from fcd_manager.access import people
from fcd_manager.access.people import NewPerson, PersonSettings, PersonView, RoleName
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True, add_completion=False)

_FIELDS = tuple(PersonView.model_fields)


@app.command()
def add(
    name: str,
    role: RoleName = "viewer",
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """Add a person. The password is asked for, or read from standard input."""
    new = NewPerson.model_construct(name=name, role=role, password=_password())
    with writing(create=True) as session:
        person = people.add_person(session, OPERATOR, new, organization)
    show_table([person], _FIELDS, as_json=as_json)


@app.command("set")
def change(
    name: str,
    role: RoleName | None = None,
    active: Annotated[bool | None, typer.Option("--active/--inactive")] = None,
    password: Annotated[bool, typer.Option("--password", help="Ask for a new one.")] = False,
    as_json: AsJson = False,
) -> None:
    """Change a person's role or password, or end their access."""
    new_password = _password() if password else None
    settings = PersonSettings.model_construct(role=role, is_active=active, password=new_password)
    with writing() as session:
        person = people.change_person(session, OPERATOR, name, settings)
    show_table([person], _FIELDS, as_json=as_json)


@app.command("list")
def list_people(as_json: AsJson = False) -> None:
    """List the people."""
    with reading() as session:
        show_table(every(partial(people.list_people, session, OPERATOR)), _FIELDS, as_json=as_json)


def _password() -> str:
    """Never an argument, which the machine's other users could see."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")
