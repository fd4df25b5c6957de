"""The options that choose among exchanges, one for each field of a `ExchangeFilter`."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

from fcd_120.exchanges.filters import ExchangeFilter
from fcd_app.cli.lineage.options import Namespace


@dataclass(frozen=True)
class QuestionOptions:
    message: Annotated[str | None, Option(metavar="ID", help="FCD's id of a message.")] = None
    feed: Annotated[str | None, Option(metavar="F", help="What went by this feed.")] = None
    sender: Annotated[str | None, Option(metavar="APP", help="What this application sent.")] = None
    dataset: Annotated[str | None, Option(metavar="NAME", help="What came from this data set.")] = (
        None
    )
    namespace: Namespace = None
    rules: Annotated[
        str | None, Option(metavar="NAME", help="What this rule set or fingerprint judged.")
    ] = None
    version: Annotated[int | None, Option(min=1, max=2**31 - 1, help="Of that rule set.")] = None
    since: Annotated[str | None, Option(metavar="DATE", help="Accepted from then on.")] = None
    until: Annotated[str | None, Option(metavar="DATE", help="Accepted by then.")] = None

    @property
    def question(self) -> ExchangeFilter:
        return ExchangeFilter(**asdict(self))
