"""`fcd app`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fcd.errors import FcdError, OutputError, Place
from fcd_app.cli.state import Organization, reading, show, show_table, writing
from fcd_app.cli.terminal import AsJson, print_text
from fcd_app.installation import blob_folder, required_cluster
from fcd_app.settings import load_settings
from fcd_manager.access import applications
from fcd_manager.access.applications import ApplicationSettings, NewToken
from fcd_manager.submissions import handovers
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.blobs import Blobs
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True, add_completion=False)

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
    settings = _settings(
        vocabulary=vocabulary, language=language, is_steward=steward, uses_kafka=kafka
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
    settings = _settings(
        vocabulary=vocabulary, language=language, is_steward=steward, uses_kafka=kafka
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


def _settings(**options: Any) -> ApplicationSettings:
    return ApplicationSettings(
        **{name: value for name, value in options.items() if value is not None}
    )
