"""Taxonomies and their elements."""

from fastapi import APIRouter, Response

from fcd.errors import ConflictError
from fcd_120.exchanges.traffic import traffic
from fcd_120.flows.editing import taxonomies
from fcd_120.flows.model import ElementSettings, TaxonomySettings
from fcd_console.addresses import url
from fcd_console.pages.flows.own import network_for
from fcd_console.visit import Steward, Viewer
from fcd_runtime.callers import Right

router = APIRouter()


@router.get("/taxonomies")
def show_taxonomy(visit: Viewer, taxonomy: str | None = None) -> Response:
    network = network_for(visit)
    trees = network.space.trees
    tree = network.space.tree(taxonomy) if taxonomy else next(iter(trees.values()), None)
    return visit.page("flows/taxonomies.html", network=network, tree=tree)


@router.post("/taxonomies")
def change_taxonomies(visit: Steward, taxonomy: str | None = None) -> Response:
    """One address takes the page's three forms, so that a refusal is shown on that page."""
    owner = visit.caller.owner()
    with visit.attempt():
        with visit.db.write() as session:
            if "remove" in visit.form:
                taxonomies.remove_taxonomy(session, owner, visit.required("remove"))
                return visit.redirect(url("flows", "taxonomies"), "The taxonomy is removed.")
            if "new_name" in visit.form:
                with visit.about("new_name"):
                    name = visit.required("old_name")
                    settings = TaxonomySettings(name=visit.required("new_name"))
                    saved = taxonomies.set_taxonomy(session, owner, name, settings)
            else:
                with visit.about("name"):
                    if (name := visit.required("name")) in taxonomies.taxonomy_rows(session, owner):
                        raise ConflictError(f"there is a taxonomy '{name}' already")
                    saved = taxonomies.set_taxonomy(session, owner, name, TaxonomySettings())
        address = url("flows", "taxonomies", taxonomy=saved.name)
        return visit.redirect(address, f"The taxonomy {saved.name} is saved.")
    return show_taxonomy(visit, taxonomy)


@router.get("/element")
def element_form(visit: Viewer, taxonomy: str, name: str | None = None) -> Response:
    """Without a name, of a new one."""
    network = network_for(visit)
    tree = network.space.tree(taxonomy)
    if name is None:
        visit.caller.require(Right.STEWARD)
    else:
        tree.mask_of([name])
    attached, carried = None, {}
    if tree is network.space.concepts:
        attached = network.identifiers.get(name or "", [])
        with visit.db.read() as session:
            feeds = traffic(session, visit.caller)
        carried = {each.concept: (each.term, feed.feed) for feed in feeds for each in feed.concepts}
    return visit.page(
        "flows/element.html", tree=tree, name=name, attached=attached, carried=carried
    )


@router.post("/element")
def change_element(visit: Steward, taxonomy: str, name: str | None = None) -> Response:
    owner, address = visit.caller.owner(), url("flows", "taxonomies", taxonomy=taxonomy)
    with visit.attempt():
        with visit.db.write() as session:
            if name and "remove" in visit.form:
                taxonomies.remove_element(session, owner, taxonomy, name)
                return visit.redirect(address, f"The element {name} is removed.")
            settings = ElementSettings(
                name=visit.required("name"),
                parent=visit.text("parent"),
                identifiers=[*visit.texts("carried"), *visit.typed("identifiers").split("\n")],
            )
            own = name or visit.required("name")
            saved = taxonomies.set_element(session, owner, taxonomy, own, settings, is_new=not name)
        return visit.redirect(address, f"The element {saved.name} is saved.")
    return element_form(visit, taxonomy, name)
