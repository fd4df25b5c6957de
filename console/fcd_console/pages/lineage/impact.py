"""Who received data from a message, a source or a version of rules."""

from fastapi import APIRouter, Response

from fcd_120.exchanges.filters import ExchangeFilter
from fcd_120.exchanges.impact import impact
from fcd_console import choices
from fcd_console.pages.lineage.frame import page
from fcd_console.visit import Viewer
from fcd_manager.history.lineage import DELIVERIES, hand_over

router = APIRouter()


@router.get("/impact")
def ask(visit: Viewer) -> Response:
    typed = {name: visit.query.get(name, "").strip() for name in ExchangeFilter.model_fields}
    found = None
    if any(name in visit.query for name in typed):
        hand_over(visit.manager.database, visit.manager.store, visit.manager.lineage)
        with visit.attempt(), visit.db.read() as session:
            question = ExchangeFilter.model_validate(
                {name: text or None for name, text in typed.items()}
            )
            found = impact(session, visit.caller, question, DELIVERIES)
    with visit.db.read() as session:
        applications = choices.application_names(session, visit.caller)
        feeds = choices.feed_names(session, visit.caller)
        rule_sets = choices.rule_set_names(session, visit.caller)
    reached = sorted([*found.jobs, *found.datasets], key=lambda each: each.depth) if found else []
    return page(
        visit,
        "impact",
        typed=typed,
        impact=found,
        page=visit.page_of(reached),
        applications=applications,
        feeds=feeds,
        rule_sets=rule_sets,
    )
