"""What the console needs of the process that serves it, and cannot import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from fcd.readers.source import Source
from fcd.report.model import Report
from fcd_console.invitation import Invitation
from fcd_manager.publish.preview import FeedPreview


class ServiceState(NamedTuple):
    name: str
    is_up: bool
    remark: str = ""


@dataclass(frozen=True)
class Host:
    irdi_prefix: str
    service_states: Callable[[], Sequence[ServiceState]]
    check: Callable[[Source, FeedPreview, Path | None], Report]
    """As `fcd check`. With a folder, it writes the workbook there."""
    invitation: Invitation = field(default_factory=Invitation)


async def _host(request: Request) -> Host:
    host: Host = request.app.state.host
    return host


ItsHost = Annotated[Host, Depends(_host)]
