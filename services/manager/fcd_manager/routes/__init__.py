"""The manager over HTTP."""

from fcd_manager.routes import administration, history, inbox, messages, quarantine, stewardship

ROUTERS = [
    each.router for each in (messages, inbox, quarantine, history, stewardship, administration)
]
