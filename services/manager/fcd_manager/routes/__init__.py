"""The manager over HTTP."""

from fcd_manager.routes import inbox, messages, stewardship

ROUTERS = [messages.router, inbox.router, stewardship.router]
