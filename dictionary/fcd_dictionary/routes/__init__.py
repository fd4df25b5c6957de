"""The dictionary over HTTP. Every route is a steward's, within the steward's organization."""

from fcd_dictionary.routes import registry, terms

ROUTERS = [terms.router, registry.router]
