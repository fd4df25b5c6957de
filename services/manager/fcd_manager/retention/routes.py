"""This route erases a record."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from fcd_manager.feeds.web import Kafka, Logs
from fcd_manager.history.lineage import LineageService
from fcd_manager.quarantine.decisions import Reason
from fcd_manager.retention.erasure import Erasure, erase
from fcd_runtime.web.requests import Admin, provided

router = APIRouter(tags=["history"])


class Erasing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    reason: Reason | None = None


@router.post("/feeds/{name}/erasures")
def erase_record(
    name: str,
    erasing: Erasing,
    caller: Admin,
    logs: Logs,
    lineage: Annotated[LineageService, provided("lineage")],
    cluster: Kafka,
) -> Erasure:
    """Take a record's values out of all that is stored of the feed. This cannot be undone."""
    caller = replace(caller, reason=erasing.reason or caller.reason)
    return erase(logs, lineage, cluster, caller, name, erasing.key)
