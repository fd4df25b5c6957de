"""The run pages list a job's runs, and show all that is known of one."""

import json
from typing import Literal

from fastapi import APIRouter, Response

from fcd_120.lineage.events import Facets
from fcd_120.lineage.queries.details import assertions_in
from fcd_120.lineage.queries.models import Run, RunState
from fcd_120.lineage.queries.runs import child_runs, list_runs, run_details
from fcd_console.page_requests import Viewer
from fcd_console.pages.lineage.shared import RUN_BADGES, described, page, when_of

router = APIRouter(prefix="/lineage")

_LONGEST_FACET = 20_000


@router.get("/nodes/{node_id}/runs")
def runs(node_id: str, request: Viewer, state: RunState | Literal[""] = "") -> Response:
    node, when = described(request, node_id), when_of(request)
    found = request.read(list_runs, node_id, request.paging, when=when, state=state or None)
    states = [(name, badge.word) for name, badge in RUN_BADGES.items()]
    return page(
        request, "runs", node=node, page=found, state=state, states=states, duration=_duration
    )


@router.get("/runs/{run_id:path}")
def run(run_id: str, request: Viewer, job: str | None = None) -> Response:
    with request.db.read() as session:
        details = run_details(session, request.caller, run_id, job)
        children = child_runs(session, request.caller, run_id, request.paging)
    assertions = [
        (dataset, assertion)
        for dataset in (*details.inputs, *details.outputs)
        for assertion in assertions_in(dataset.facets)
    ]
    return page(
        request,
        "run",
        run=details,
        children=children,
        assertions=sorted(assertions, key=lambda each: each[1].success),
        facets=_in_words(details.job_facets) | _in_words(details.facets),
        duration=_duration,
    )


def _duration(run: Run) -> str:
    if not (run.started_at and run.ended_at) or run.ended_at < run.started_at:
        return ""
    seconds = (run.ended_at - run.started_at).total_seconds()
    minutes = round(seconds / 60)
    if seconds < 120:
        return f"{round(seconds, 3):.3g} s"
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _in_words(facets: Facets) -> dict[str, str]:
    texts = {}
    for name, facet in facets.items():
        own = {key: value for key, value in facet.items() if not key.startswith("_")}
        query = own.get("query") if name == "sql" else None
        text = query if isinstance(query, str) else json.dumps(own, indent=2, ensure_ascii=False)
        texts[name] = text if len(text) <= _LONGEST_FACET else f"{text[:_LONGEST_FACET]}…"
    return texts
