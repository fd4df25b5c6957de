"""The manager over HTTP."""

from fcd_manager.routes import (
    administration,
    dead_letters,
    delivery,
    history,
    inbox,
    messages,
    quarantine,
    stewardship,
)

ROUTERS = [
    each.router
    for each in (
        messages,
        inbox,
        delivery,
        quarantine,
        history,
        stewardship,
        dead_letters,
        administration,
    )
]
