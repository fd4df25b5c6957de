"""Systems: the list, and adding, changing and removing one."""

from fastapi import APIRouter, Response

from fcd_120.flows.editing import systems
from fcd_120.flows.model import SYSTEM_TYPES, System, SystemSettings, by_ends
from fcd_120.lineage.listing import page_by_key
from fcd_console.addresses import url
from fcd_console.pages.flows.own import network_for
from fcd_console.visit import Steward, Viewer
from fcd_runtime.callers import Right

router = APIRouter()


@router.get("/systems")
def list_systems(visit: Viewer, q: str = "", type: str = "") -> Response:
    network, words = network_for(visit), q.casefold().split()
    found = {
        f"{name.casefold()}\n{name}": name
        for name, system in network.systems.items()
        if type in ("", system.type) and _holds(system, words)
    }
    page = page_by_key(visit.paging, found)
    return visit.page("flows/systems.html", network=network, page=page, types=SYSTEM_TYPES)


@router.get("/system")
def system_form(visit: Viewer, name: str | None = None) -> Response:
    """Without a name, of a new one."""
    if name is None:
        visit.caller.require(Right.STEWARD)
    network = network_for(visit)
    system = None if name is None else network.system(name)
    links = [link for ends, link in network.links.items() if name in ends]
    page = by_ends(links, visit.paging)
    return visit.page("flows/system.html", system=system, page=page, types=SYSTEM_TYPES)


@router.post("/system")
def save_system(visit: Steward) -> Response:
    name = visit.query.get("name")
    with visit.attempt():
        given = {
            "name": visit.required("name"),
            "type": visit.required("type"),
            "description": visit.text("description") or "",
            "aliases": visit.typed("aliases").split("\n"),
        }
        settings, owner = SystemSettings.model_validate(given), visit.caller.owner()
        with visit.db.write() as session:
            own = name or visit.required("name")
            saved = systems.set_system(session, owner, own, settings, is_new=name is None)
        address = url("flows", "system", name=saved.name)
        return visit.redirect(address, f"The system {saved.name} is saved.")
    return system_form(visit, name)


@router.post("/system/removal")
def remove_system(visit: Steward) -> Response:
    name = visit.required("name")
    with visit.db.write() as session:
        systems.remove_system(session, visit.caller.owner(), name, with_flows=True)
    return visit.redirect(url("flows", "systems"), f"The system {name} is removed.")


def _holds(system: System, words: list[str]) -> bool:
    text = " ".join([system.name, system.description, *system.aliases]).casefold()
    return all(word in text for word in words)
