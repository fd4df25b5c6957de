"""`fcd dead-letters`."""

from typing import Annotated

import typer

from fcd.bus.kafka.dead_letters import DeadLetter, dead_letters
from fcd_app.cli.state import show_table
from fcd_app.cli.terminal import AsJson
from fcd_app.installation import required_cluster
from fcd_app.settings import load_settings

app = typer.Typer(no_args_is_help=True, add_completion=False)

App = Annotated[str | None, typer.Option("--app", help="Only those that it sent.")]
Id = Annotated[str | None, typer.Option("--id", help="Only the one with this id.")]


@app.command("list")
def list_letters(application: App = None, own_id: Id = None, as_json: AsJson = False) -> None:
    """List the records that no service could handle, with the reasons."""
    _show(application, own_id, as_json)


@app.command()
def replay(application: App = None, own_id: Id = None, as_json: AsJson = False) -> None:
    """Put them back on their topics. One that fails again becomes a new dead letter."""
    _show(application, own_id, as_json, replay=True)


@app.command()
def clear(application: App = None, own_id: Id = None, as_json: AsJson = False) -> None:
    """Take them off the list. Kafka keeps them for as long as its retention says."""
    _show(application, own_id, as_json, clear=True)


def _show(application: str | None, own_id: str | None, as_json: bool, **action: bool) -> None:
    cluster = required_cluster(load_settings())

    def wanted(letter: DeadLetter) -> bool:
        topics = (own(application or "") for own in (cluster.inbound, cluster.lineage))
        is_theirs = application is None or letter.topic in topics
        return is_theirs and own_id in (None, letter.id)

    letters = dead_letters(cluster, wanted=wanted, **action)
    show_table(letters, list(DeadLetter.model_fields), as_json=as_json)
