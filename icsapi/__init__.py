"""With ICS-API an application publishes, requests and receives master data through FCD.

Public, and kept by every later release: the names in `__all__`, imported from here, and their
attributes without a leading underscore. A `Client` makes each `Request` and `Result`; programs do
not. The submodules are internal: any release may change their names.
"""

from icsapi.builder import MessageBuilder
from icsapi.client import Client
from icsapi.entities import LikeEntities, Likeness
from icsapi.errors import Error, Refused
from icsapi.items import Export, Request, Result
from icsapi.records import Sql, Stored

__all__ = [
    "Client",
    "Error",
    "Export",
    "LikeEntities",
    "Likeness",
    "MessageBuilder",
    "Refused",
    "Request",
    "Result",
    "Sql",
    "Stored",
]
