"""One flow, and adding, changing and removing its boundary groups."""

import hashlib
from collections.abc import Iterable

from fastapi import APIRouter, Response

from fcd.errors import ConflictError, NotFoundError
from fcd_120.flows.analysis.filters import selection_of
from fcd_120.flows.editing import flows, systems
from fcd_120.flows.model import TREATMENTS, Flow, Group
from fcd_120.flows.tables import FlowRow
from fcd_console.addresses import url
from fcd_console.pages.flows.own import discovering, network_for
from fcd_console.visit import Steward, Viewer, Visit
from fcd_runtime.storage.edits import refuse_overtaken

router = APIRouter()


@router.get("/flow")
def show_flow(visit: Viewer, producer: str, consumer: str) -> Response:
    ends = (producer, consumer)
    with discovering(visit) as discovery:
        link = discovery.network.links.get(ends)
        found = discovery.described([ends])[0] if ends in discovery.states else None
    if not (link or found):
        raise NotFoundError(f"there is no flow from '{producer}' to '{consumer}'")
    groups = _by_digest(Group(**group) for group in link.groups) if link else {}
    return visit.page(
        "flows/flow.html",
        ends={"producer": producer, "consumer": consumer},
        groups=groups,
        page=visit.paging.of_keys(groups),
        found=found,
        space=discovery.network.space,
    )


@router.get("/group")
def group_form(visit: Steward, producer: str = "", consumer: str = "", group: str = "") -> Response:
    """Of a new flow, or of a new or a stored group of one."""
    network = network_for(visit)
    link = network.links.get((producer, consumer))
    stored = _by_digest(Group(**each) for each in link.groups).get(group) if link else None
    if group and not stored and not visit.form:
        raise _outdated()
    named = stored.elements.items() if stored else ()
    ticked = [f"{taxonomy}={name}" for taxonomy, names in named for name in names]
    return visit.page(
        "flows/group.html",
        network=network,
        link=link,
        stored=stored,
        ticked=visit.texts("where") if visit.form else ticked,
        treatments=TREATMENTS,
    )


@router.post("/group")
def save_group(visit: Steward) -> Response:
    asked = {name: visit.query.get(name, "") for name in ("producer", "consumer", "group")}
    with visit.attempt():
        given = {
            "treatment": visit.text("treatment"),
            "elements": selection_of(visit.texts("where")),
        }
        ends = _replace(visit, asked["group"], Group.model_validate(given))
        return visit.redirect(url("flows", "flow", **ends), "The flow is saved.")
    return group_form(visit, **asked)


@router.post("/group/removal")
def remove_group(visit: Steward) -> Response:
    ends = _replace(visit, visit.required("group"), None)
    return visit.redirect(url("flows", "flow", **ends), "The group is removed.")


@router.post("/flow/removal")
def remove_flow(visit: Steward) -> Response:
    producer, consumer = visit.required("producer"), visit.required("consumer")
    with visit.db.write() as session:
        flows.remove_flow(session, visit.caller.owner(), producer, consumer)
    return visit.redirect(url("flows"), f"The flow from {producer} to {consumer} is removed.")


def _replace(visit: Visit, digest: str, new: Group | None) -> dict[str, str]:
    owner, ends = visit.caller.owner(), {}
    with visit.db.write() as session:
        for end in ("producer", "consumer"):
            with visit.about(end):
                ends[end] = systems.find_system(session, owner, visit.required(end)).name
        groups: dict[str, Group | None] = {**_by_digest(flows.groups_of(session, owner, **ends))}
        if digest and digest not in groups:
            subject = FlowRow(organization=owner, boundary_groups=[], **ends).audited_as(session)
            refuse_overtaken(session, visit.caller, [subject])
            raise _outdated()
        kept = list(filter(None, (groups | {digest: new}).values()))
        if not kept:
            raise ConflictError("this is the flow's last group; remove the flow instead")
        flows.set_flow(session, owner, Flow(groups=kept, **ends))
    return ends


def _by_digest(groups: Iterable[Group]) -> dict[str, Group]:
    """A group goes by its content, so that nobody overwrites a change that they have not seen."""
    digested = ((hashlib.sha256(each.model_dump_json().encode()), each) for each in groups)
    return {digest.hexdigest()[:16]: group for digest, group in digested}


def _outdated() -> ConflictError:
    return ConflictError("someone has changed this group meanwhile; open the flow again")
