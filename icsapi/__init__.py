"""ICS-API: how an application publishes, requests and receives master data through FCD."""

from icsapi.builder import MessageBuilder
from icsapi.client import Client
from icsapi.errors import Error, Refused
from icsapi.items import Request, Result
from icsapi.records import Sql, Stored

__all__ = ["Client", "Error", "MessageBuilder", "Refused", "Request", "Result", "Sql", "Stored"]
