"""`fcd lineage impact`, `exchanges`, `events` and `expect` ask about FCD's own traffic and jobs."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated

import typer
from typer import Option

from fcd.errors import FcdError, count_of
from fcd_120.exchanges import listing
from fcd_120.exchanges.expectations import declared
from fcd_120.exchanges.filters import ExchangeFilter
from fcd_120.exchanges.impact import Impact, impact
from fcd_120.lineage.queries.nodes import find_node
from fcd_app.cli.installation import caller_within, reading, writing
from fcd_app.cli.lineage import backends
from fcd_app.cli.lineage.options import Limit, Namespace, Within
from fcd_app.cli.options import with_option_groups
from fcd_app.cli.terminal import AsJson, print_json, say, show, show_table
from fcd_manager.history.lineage import DELIVERIES
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)
app.add_typer(backends.app, name="backend", help="The OpenLineage backends that FCD sends to.")

_RECEIPTS = (
    *("application", "feed", "hops", "first_at", "last_at", "messages", "records"),
    *("quarantined", "withheld", "acknowledged", "rejected", "waiting"),
)


@dataclass(frozen=True)
class QuestionOptions:
    """These options choose among exchanges, one for each field of an `ExchangeFilter`."""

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


@app.command("impact")
@with_option_groups
def show_impact(asked: QuestionOptions, as_json: AsJson = False) -> None:
    """Who received data from a message, a source or a version of rules, and where it went on."""
    with reading() as session:
        found = impact(session, OPERATOR, asked.question, DELIVERIES)
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif found.receipts:
        show_table(found.receipts, _RECEIPTS, as_json=False)
        _show_onward(found)
    else:
        say(["No application has received any of it."])


@app.command("exchanges")
@with_option_groups
def list_exchanges(asked: QuestionOptions, limit: Limit = 100, as_json: AsJson = False) -> None:
    """List the messages that have ended, the newest first."""
    with reading() as session:
        found = every(
            partial(listing.list_exchanges, session, OPERATOR, asked.question, DELIVERIES)
        )
        fields = ["message", "finished_at", "feed", "receiver", "records", "state", "rule_version"]
        show_table(found, fields, as_json=as_json, limit=limit)


@app.command()
def events(message: Annotated[str, typer.Argument(help="FCD's id of a message.")]) -> None:
    """Print a message's OpenLineage events, as a backend gets them."""
    with reading() as session:
        print_json(listing.events_of_message(session, OPERATOR, message))


@app.command()
def expect(
    job: Annotated[str | None, typer.Argument(help="Without one, list what has been set.")] = None,
    namespace: Namespace = None,
    organization: Within = None,
    schedule: Annotated[str | None, typer.Option(help="It must run this often, as in 1d.")] = None,
    mute: Annotated[bool, typer.Option("--mute", help="It raises no alerts.")] = False,
    as_json: AsJson = False,
) -> None:
    """Give a job a schedule, or mute it. With neither, it is held to its history again."""
    if job is None:
        if schedule or mute:
            raise FcdError("name the job")
        with reading() as session:
            found = every(partial(declared.list_expectations, session, OPERATOR))
            fields = ["namespace", "name", "schedule", "is_muted", "due_at"]
            show_table(found, fields, as_json=as_json)
        return
    with writing() as session:
        node = find_node(session, caller_within(session, organization), job, namespace, kind="job")
        wish = declared.Expecting(schedule=schedule, is_muted=mute)
        view = declared.expect(session, OPERATOR, node.id, wish)
    words = f"is late after {view.due_at:%Y-%m-%d %H:%M} UTC" if view.due_at else "is not awaited"
    show(view, f"'{job}' {'is muted' if mute else words}", as_json=as_json)


def _show_onward(found: Impact) -> None:
    onward = [each for each in (*found.datasets, *found.jobs) if each.depth]
    if onward:
        more = "" if found.is_complete else ", and more"
        datasets = count_of(sum(each.kind == "dataset" for each in onward), "data set")
        say(["", f"Onward: {datasets} and {count_of(len(found.jobs), 'job')}{more}"])
        onward.sort(key=lambda each: (each.depth, each.kind != "job"))
        show_table(onward, ["depth", "kind", "namespace", "name", "organization"], as_json=False)
