"""`fcd serve`."""

from typing import Annotated

import typer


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
) -> None:
    """Run the firewall in this process, or one service of its mesh."""
    from fcd_app import server
    from fcd_app.settings import load_settings

    server.serve(load_settings(), host, port, only, engine)
