"""`fcd flows discover` and `accept`."""

from functools import partial
from typing import Annotated

import typer

from fcd.errors import count_of
from fcd_120.flows import discovery
from fcd_120.flows.files import reports
from fcd_app.cli.flows.options import Whose, known_owner
from fcd_app.cli.state import Why, managing, show_table
from fcd_app.cli.terminal import AsJson, print_json, print_text
from fcd_manager.history.lineage import hand_over
from fcd_runtime.storage.pages import every

app = typer.Typer()

Days = Annotated[
    int, typer.Option(min=1, max=discovery.MOST_DAYS, help="What is older counts as not seen.")
]

_FIELDS = (
    "producer",
    "consumer",
    "state",
    "last_seen_at",
    "quality",
    "undeclared_concepts",
    "seen_in",
)


class _Line(discovery.Discovered):
    """With the columns that sum up several fields."""

    quality: str
    seen_in: list[str]


def _line(flow: discovery.Discovered) -> _Line:
    levels = {"complete": flow.completeness, "accurate": flow.accuracy}
    quality = [f"{level:.2f}% {word}" for word, level in levels.items() if level is not None]
    if assertions := flow.assertions_passed + flow.assertions_failed:
        quality.append(f"{flow.assertions_passed:,} of {count_of(assertions, 'assertion')} passed")
    seen_in = [f"feed {name}" for name in flow.feeds] + [f"job {name}" for name in flow.jobs]
    return _Line(**flow.model_dump(), quality=", ".join(quality), seen_in=seen_in)


@app.command()
def discover(
    state: Annotated[discovery.State | None, typer.Option(help="Only these.")] = None,
    days: Days = discovery.DAYS,
    organization: Whose = None,
    as_json: AsJson = False,
) -> None:
    """Compare the declared flows with those seen in feeds and OpenLineage events."""
    with managing() as (manager, _caller):
        hand_over(manager.database, manager.store, manager.lineage)
        with manager.database.read() as session:
            found = discovery.Discovery(session, known_owner(session, organization), days)
            flows = every(partial(found.page, state=state))
            show_table(flows if as_json else map(_line, flows), _FIELDS, as_json=as_json)


@app.command()
def accept(
    producer: str,
    consumer: str,
    days: Days = discovery.DAYS,
    organization: Whose = None,
    reason: Why = None,
    as_json: AsJson = False,
) -> None:
    """Declare what is seen between two systems."""
    with managing(reason=reason) as (manager, caller):
        hand_over(manager.database, manager.store, manager.lineage)
        with manager.database.read() as session:
            owner = known_owner(session, organization)
        flow = discovery.accept(manager.database.used_by(caller), owner, producer, consumer, days)
    if as_json:
        print_json(flow.model_dump())
    else:
        print_text(reports.text_of(reports.flow_lines([flow])))
