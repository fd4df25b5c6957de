"""The editing pages add, change and remove systems, flows with their groups, and taxonomies."""

import hashlib
from collections.abc import Iterable

from fastapi import APIRouter, Response

from fcd.errors import ConflictError, NotFoundError
from fcd_120.exchanges.traffic import traffic
from fcd_120.flows.analysis.filters import selection_of
from fcd_120.flows.editing import flows, systems, taxonomies
from fcd_120.flows.model import (
    SYSTEM_TYPES,
    TREATMENTS,
    ElementSettings,
    Flow,
    Group,
    System,
    SystemSettings,
    TaxonomySettings,
    by_ends,
)
from fcd_120.flows.tables import FlowRow
from fcd_120.lineage.listing import page_by_key
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.flows.network import discovering, network_for
from fcd_runtime.callers import Right
from fcd_runtime.storage.edits import refuse_overtaken

router = APIRouter(prefix="/flows")


@router.get("/systems")
def list_systems(request: Viewer, q: str = "", type: str = "") -> Response:
    network, words = network_for(request), q.casefold().split()
    found = {
        f"{name.casefold()}\n{name}": name
        for name, system in network.systems.items()
        if type in ("", system.type) and _holds(system, words)
    }
    page = page_by_key(request.paging, found)
    return request.page("flows/systems.html", network=network, page=page, types=SYSTEM_TYPES)


@router.get("/system")
def system_form(request: Viewer, name: str | None = None) -> Response:
    """Show a system's form, or without a name that of a new one."""
    if name is None:
        request.caller.require(Right.STEWARD)
    network = network_for(request)
    system = None if name is None else network.system(name)
    links = [link for ends, link in network.links.items() if name in ends]
    page = by_ends(links, request.paging)
    return request.page("flows/system.html", system=system, page=page, types=SYSTEM_TYPES)


@router.post("/system")
def save_system(request: Steward) -> Response:
    name = request.query.get("name")
    with request.attempt():
        given = {
            "name": request.required("name"),
            "type": request.required("type"),
            "description": request.text("description") or "",
            "aliases": request.typed("aliases").split("\n"),
        }
        settings, own = SystemSettings.model_validate(given), name or request.required("name")
        with request.db.write() as session:
            saved = systems.set_system(session, request.owner, own, settings, is_new=name is None)
        address = url("flows", "system", name=saved.name)
        return request.redirect(address, f"The system {saved.name} is saved.")
    return system_form(request, name)


@router.post("/system/removal")
def remove_system(request: Steward) -> Response:
    name = request.required("name")
    with request.db.write() as session:
        systems.remove_system(session, request.owner, name, with_flows=True)
    return request.redirect(url("flows", "systems"), f"The system {name} is removed.")


def _holds(system: System, words: list[str]) -> bool:
    text = " ".join([system.name, system.description, *system.aliases]).casefold()
    return all(word in text for word in words)


@router.get("/flow")
def show_flow(request: Viewer, producer: str, consumer: str) -> Response:
    ends = (producer, consumer)
    with discovering(request) as discovery:
        link = discovery.network.links.get(ends)
        found = discovery.described([ends])[0] if ends in discovery.states else None
    if not (link or found):
        raise NotFoundError(f"there is no flow from '{producer}' to '{consumer}'")
    groups = _by_digest(Group(**group) for group in link.groups) if link else {}
    return request.page(
        "flows/flow.html",
        ends={"producer": producer, "consumer": consumer},
        groups=groups,
        page=request.paging.of_keys(groups),
        found=found,
        space=discovery.network.space,
    )


@router.get("/group")
def group_form(
    request: Steward, producer: str = "", consumer: str = "", group: str = ""
) -> Response:
    """Show the form of a new flow, or of a new or a stored group of one."""
    network = network_for(request)
    link = network.links.get((producer, consumer))
    stored = _by_digest(Group(**each) for each in link.groups).get(group) if link else None
    if group and not stored and not request.form:
        raise _outdated()
    named = stored.elements.items() if stored else ()
    ticked = [f"{taxonomy}={name}" for taxonomy, names in named for name in names]
    return request.page(
        "flows/group.html",
        network=network,
        link=link,
        stored=stored,
        ticked=request.texts("where") if request.form else ticked,
        treatments=TREATMENTS,
    )


@router.post("/group")
def save_group(request: Steward) -> Response:
    asked = {name: request.query.get(name, "") for name in ("producer", "consumer", "group")}
    with request.attempt():
        given = {
            "treatment": request.text("treatment"),
            "elements": selection_of(request.texts("where")),
        }
        ends = _replace(request, asked["group"], Group.model_validate(given))
        return request.redirect(url("flows", "flow", **ends), "The flow is saved.")
    return group_form(request, **asked)


@router.post("/group/removal")
def remove_group(request: Steward) -> Response:
    ends = _replace(request, request.required("group"), None)
    return request.redirect(url("flows", "flow", **ends), "The group is removed.")


@router.post("/flow/removal")
def remove_flow(request: Steward) -> Response:
    producer, consumer = request.required("producer"), request.required("consumer")
    with request.db.write() as session:
        flows.remove_flow(session, request.owner, producer, consumer)
    return request.redirect(url("flows"), f"The flow from {producer} to {consumer} is removed.")


def _replace(request: PageRequest, digest: str, new: Group | None) -> dict[str, str]:
    owner, ends = request.owner, {}
    with request.db.write() as session:
        for end in ("producer", "consumer"):
            with request.about(end):
                ends[end] = systems.find_system(session, owner, request.required(end)).name
        groups: dict[str, Group | None] = {**_by_digest(flows.groups_of(session, owner, **ends))}
        if digest and digest not in groups:
            subject = FlowRow(organization=owner, boundary_groups=[], **ends).audited_as(session)
            refuse_overtaken(session, request.caller, [subject])
            raise _outdated()
        kept = list(filter(None, (groups | {digest: new}).values()))
        if not kept:
            raise ConflictError("this is the flow's last group; remove the flow instead")
        flows.set_flow(session, owner, Flow(groups=kept, **ends))
    return ends


def _by_digest(groups: Iterable[Group]) -> dict[str, Group]:
    """Key the groups by their content, so that nobody overwrites a change they have not seen."""
    digested = ((hashlib.sha256(each.model_dump_json().encode()), each) for each in groups)
    return {digest.hexdigest()[:16]: group for digest, group in digested}


def _outdated() -> ConflictError:
    return ConflictError("someone has changed this group meanwhile; open the flow again")


@router.get("/taxonomies")
def show_taxonomy(request: Viewer, taxonomy: str | None = None) -> Response:
    network = network_for(request)
    trees = network.space.trees
    tree = network.space.tree(taxonomy) if taxonomy else next(iter(trees.values()), None)
    return request.page("flows/taxonomies.html", network=network, tree=tree)


@router.post("/taxonomies")
def change_taxonomies(request: Steward, taxonomy: str | None = None) -> Response:
    """Take any of the page's three forms at one address, so that a refusal shows on that page."""
    owner = request.owner
    with request.attempt():
        with request.db.write() as session:
            if "remove" in request.form:
                taxonomies.remove_taxonomy(session, owner, request.required("remove"))
                return request.redirect(url("flows", "taxonomies"), "The taxonomy is removed.")
            if "new_name" in request.form:
                with request.about("new_name"):
                    name = request.required("old_name")
                    settings = TaxonomySettings(name=request.required("new_name"))
                    saved = taxonomies.set_taxonomy(session, owner, name, settings)
            else:
                with request.about("name"):
                    name = request.required("name")
                    if name in taxonomies.taxonomy_rows(session, owner):
                        raise ConflictError(f"there is a taxonomy '{name}' already")
                    saved = taxonomies.set_taxonomy(session, owner, name, TaxonomySettings())
        address = url("flows", "taxonomies", taxonomy=saved.name)
        return request.redirect(address, f"The taxonomy {saved.name} is saved.")
    return show_taxonomy(request, taxonomy)


@router.get("/element")
def element_form(request: Viewer, taxonomy: str, name: str | None = None) -> Response:
    """Show an element's form, or without a name that of a new one."""
    network = network_for(request)
    tree = network.space.tree(taxonomy)
    if name is None:
        request.caller.require(Right.STEWARD)
    else:
        tree.mask_of([name])
    attached, carried = None, {}
    if tree is network.space.concepts:
        attached = network.identifiers.get(name or "", [])
        feeds = request.read(traffic)
        carried = {each.concept: (each.term, feed.feed) for feed in feeds for each in feed.concepts}
    return request.page(
        "flows/element.html", tree=tree, name=name, attached=attached, carried=carried
    )


@router.post("/element")
def change_element(request: Steward, taxonomy: str, name: str | None = None) -> Response:
    owner, address = request.owner, url("flows", "taxonomies", taxonomy=taxonomy)
    with request.attempt():
        with request.db.write() as session:
            if name and "remove" in request.form:
                taxonomies.remove_element(session, owner, taxonomy, name)
                return request.redirect(address, f"The element {name} is removed.")
            settings = ElementSettings(
                name=request.required("name"),
                parent=request.text("parent"),
                identifiers=[*request.texts("carried"), *request.typed("identifiers").split("\n")],
            )
            own = name or request.required("name")
            saved = taxonomies.set_element(session, owner, taxonomy, own, settings, is_new=not name)
        return request.redirect(address, f"The element {saved.name} is saved.")
    return element_form(request, taxonomy, name)
