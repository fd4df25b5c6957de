"""`fcd app`, `fcd user` and `fcd audit` keep the applications and the people, and show the log."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError, OutputError, Place
from fcd_app.cli.installation import managing, reading, writing
from fcd_app.cli.options import Limit, Organization, given
from fcd_app.cli.terminal import AsJson, print_text, show, show_table
from fcd_app.installation import blob_folder, open_database, required_cluster
from fcd_app.settings import load_settings
from fcd_manager.access import applications, audit_log, people
from fcd_manager.access.applications import ApplicationSettings, NewToken
from fcd_manager.access.people import NewPerson, PersonSettings, PersonView, RoleName
from fcd_manager.reports import audit_entries
from fcd_manager.submissions import handovers
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.blobs import Blobs
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)

_FIELDS = ("name", "organization", "vocabulary", "language", "is_steward")

Vocabulary = Annotated[str | None, typer.Option(help="Whose terms it speaks; '' for none.")]
Language = Annotated[str | None, typer.Option(help="In which it gets its terms.")]
IsSteward = Annotated[
    bool | None,
    typer.Option("--steward/--no-steward", help="Its token also manages its organization."),
]
UsesKafka = Annotated[
    bool | None,
    typer.Option(
        "--kafka/--no-kafka", help="In the mesh it has its own topics, unless switched off."
    ),
]


@app.command()
def add(
    name: str,
    vocabulary: Vocabulary = None,
    organization: Organization = None,
    language: Language = None,
    steward: IsSteward = None,
    kafka: UsesKafka = None,
    as_json: AsJson = False,
) -> None:
    """Register an application. Prints its token, this once."""
    settings = ApplicationSettings(
        **given(vocabulary=vocabulary, language=language, is_steward=steward, uses_kafka=kafka)
    )
    with writing(create=True) as session:
        token = applications.add_application(session, OPERATOR, name, settings, organization)
    show(NewToken(token=token), token, as_json=as_json)


@app.command("set")
def change(
    name: str,
    vocabulary: Vocabulary = None,
    language: Language = None,
    steward: IsSteward = None,
    kafka: UsesKafka = None,
    as_json: AsJson = False,
) -> None:
    """Change an application."""
    settings = ApplicationSettings(
        **given(vocabulary=vocabulary, language=language, is_steward=steward, uses_kafka=kafka)
    )
    with writing() as session:
        changed = applications.change_application(session, OPERATOR, name, settings)
    show_table([changed], _FIELDS, as_json=as_json)


@app.command()
def rotate(
    name: str,
    grace: Annotated[
        float, typer.Option(min=0, max=1e8, help="Seconds that the old token lasts.")
    ] = 0,
    as_json: AsJson = False,
) -> None:
    """Print a new token, and end the earlier ones."""
    with writing() as session:
        token = applications.rotate_token(session, OPERATOR, name, grace)
    show(NewToken(token=token), token, as_json=as_json)


@app.command()
def revoke(name: str) -> None:
    """End an application's tokens now."""
    with writing() as session:
        applications.revoke_tokens(session, OPERATOR, name)


@app.command()
def acls(
    name: Annotated[str | None, typer.Argument()] = None,
    services: Annotated[
        bool, typer.Option("--services", help="Those of FCD's own services instead.")
    ] = False,
    principal: Annotated[
        str | None, typer.Option(help="As Kafka knows it. The default is User:NAME.")
    ] = None,
    granted: Annotated[
        bool | None, typer.Option("--set/--remove", help="Change them on the brokers too.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the Kafka ACLs that let an application use its own topics, and no others."""
    from fcd_runtime.bus.kafka import access

    cluster = required_cluster(load_settings())
    if services == (name is not None):
        raise FcdError("name an application, or give --services")
    if name is None:
        if principal is None:
            raise FcdError("--services needs --principal, the user that they sign in as")
        permissions = access.permissions_of_services(cluster, principal)
    else:
        with reading() as session:
            applications.find_application(session, OPERATOR, name)
        permissions = access.permissions_of(cluster, name, principal)
    if granted is not None:
        access.apply(cluster, permissions, granted=granted)
    show_table(permissions, list(access.Permission.model_fields), as_json=as_json)


@app.command()
def folder(name: str) -> None:
    """Make and print the folder of the store from which an application may hand over data sets."""
    with reading() as session:
        applications.find_application(session, OPERATOR, name)
    own = handovers.folder_of(Blobs(blob_folder(load_settings())), name)
    try:
        if isinstance(own, Path):
            own.mkdir(0o700, parents=True, exist_ok=True)
        else:
            own.mkdir(0o700)
    except OSError as error:
        raise OutputError(f"cannot be made: {error.strerror}", Place(str(own))) from error
    print_text(f"{own}\n")


@app.command("list")
def list_applications(as_json: AsJson = False) -> None:
    """List the applications."""
    with reading() as session:
        show_table(
            every(partial(applications.list_applications, session, OPERATOR)),
            _FIELDS,
            as_json=as_json,
        )


user_app = typer.Typer(no_args_is_help=True)

_PERSON_FIELDS = tuple(PersonView.model_fields)


@user_app.command("add")
def add_person(
    name: str,
    role: RoleName = "viewer",
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """Add a person. The password is asked for, or read from standard input."""
    new = NewPerson.model_construct(name=name, role=role, password=_password())
    with writing(create=True) as session:
        person = people.add_person(session, OPERATOR, new, organization)
    show_table([person], _PERSON_FIELDS, as_json=as_json)


@user_app.command("set")
def change_person(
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
    show_table([person], _PERSON_FIELDS, as_json=as_json)


@user_app.command("list")
def list_people(as_json: AsJson = False) -> None:
    """List the people."""
    with reading() as session:
        show_table(
            every(partial(people.list_people, session, OPERATOR)), _PERSON_FIELDS, as_json=as_json
        )


def _password() -> str:
    """Ask for a password. As an argument, the machine's other users could see it."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


audit_app = typer.Typer(no_args_is_help=True)


@audit_app.command("list")
def list_entries(
    subject: Annotated[
        str | None, typer.Option(help="A record's key, or a name such as a feed's.")
    ] = None,
    actor: Annotated[str | None, typer.Option(help="A person or an application.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as record.fixed, or record.")] = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """List the changes, the newest first. With --json, each has what was before and after."""
    with managing() as (manager, caller):
        page_of = partial(audit_entries.list_entries, subject=subject, actor=actor, action=action)
        entries = every(partial(page_of, manager.database, manager.store, caller))
        fields = ["number", "at", "actor", "action", "subject", "key", "reason"]
        show_table(entries, fields, as_json=as_json, limit=limit)


@audit_app.command()
def verify(
    head: Annotated[
        str | None, typer.Option(help="Of an earlier verification; it must still be in the chain.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no entry has been altered or removed. Exits 1 if one has."""
    with open_database(load_settings()) as database:
        found = audit_log.verify(database, head)
    intact = f"intact: {found.entries:,} entries, head {found.head}"
    lines = found.faults or [
        intact if found.entries else f"the audit log of {database.name} is empty"
    ]
    show(found, *lines, as_json=as_json)
    raise typer.Exit(int(not found.is_intact))
