"""`fcd serve` runs the server, and `fcd asyncapi` describes its Kafka topics."""

from typing import Annotated

import typer

from fcd.errors import FcdError
from fcd_app.cli.terminal import print_json, progress_bar, stoppable


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="Beyond loopback, put a proxy with TLS in front.")
    ] = "127.0.0.1",
    only: Annotated[
        str | None,
        typer.Option(help="With FCD_KAFKA: manager, fcd110, fcd120, measure130 or measure140."),
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(help="For a measurer: take only the messages for 'local' or for 'spark'."),
    ] = None,
    example: Annotated[
        bool,
        typer.Option(
            "--example", help="Start with a month of example traffic, in a temporary folder."
        ),
    ] = False,
) -> None:
    """Run the firewall in this process, or one service of its mesh."""
    from fcd_app import server
    from fcd_app.settings import load_settings

    if not example:
        server.serve(load_settings(), host, port, only, engine)
        return
    if only or engine:
        raise FcdError("--example runs every service in this process; leave --only out")
    from fcd_app.example import example_settings, live_through_a_month

    with example_settings(load_settings()) as settings:
        with stoppable(), progress_bar() as progress:
            live_through_a_month(settings, progress)
        print(f"The example lasts until you stop it. For commands: FCD_HOME={settings.home}")
        server.serve(settings, host, port)


def asyncapi() -> None:
    """Print the AsyncAPI document of the mesh's topics, headers and messages."""
    from fcd_app.asyncapi import asyncapi_document
    from fcd_app.installation import cluster_of
    from fcd_app.settings import load_settings
    from fcd_runtime.bus.kafka.cluster import Cluster

    settings = load_settings()
    cluster = cluster_of(settings) or Cluster("localhost:9092", settings.kafka_prefix)
    print_json(asyncapi_document(cluster))
