"""`fcd dead-letters`."""

import typer

from fcd.bus.kafka.dead_letters import dead_letters
from fcd_app.cli.state import show_table
from fcd_app.cli.terminal import AsJson
from fcd_app.installation import required_cluster
from fcd_app.settings import load_settings

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.command("list")
def list_letters(as_json: AsJson = False) -> None:
    """List the records that no service could handle, with the reasons."""
    _show(as_json)


@app.command()
def replay(as_json: AsJson = False) -> None:
    """Put them back on their topics. One that fails again becomes a new dead letter."""
    _show(as_json, replay=True)


@app.command()
def clear(as_json: AsJson = False) -> None:
    """Take them off the list. Kafka keeps them for as long as its retention says."""
    _show(as_json, clear=True)


def _show(as_json: bool, **action: bool) -> None:
    cluster = required_cluster(load_settings())
    show_table(dead_letters(cluster, **action), ["time", "topic", "key", "reason"], as_json=as_json)
