"""A real server under limits of the operating system."""

import resource
from functools import partial

from fcd_app.cli import main
from tests.support.server import Server


class CappedServer(Server):
    def __init__(self, folder, caps, **settings):
        """`caps` has the hard limit of each resource."""
        super().__init__(folder, **settings)
        self.main = partial(_capped, caps)


def _capped(caps):
    for name, most in caps.items():
        resource.setrlimit(name, (most, most))
    main()
