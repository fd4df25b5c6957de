NAMES = {
    "taxonomy": "hush-taxonomy",
    "element": "hush-element",
    "flow_system": "hush-system",
}


def _system(names):
    return {"system": names["flow_system"], "direction": "up"}


def _ends(names):
    return {"producer": names["flow_system"], "consumer": names["flow_system"]}


PARAMETERS = {
    **dict.fromkeys(
        ["get_system", "set_system", "remove_system", "trace_flows", "validate_flows"], _system
    ),
    **dict.fromkeys(["list_flows", "remove_flow"], _ends),
    "export_flows": {"export": "network.ttl"},
}
BODIES = {
    "accept_flow": _ends,
    "set_flow": lambda names: _ends(names) | {"groups": [{}]},
    "set_taxonomy": {"name": "mine"},
}


def plant(world):
    folder = world.server.folder / "flows"
    folder.mkdir()
    (folder / "taxonomies.csv").write_text("taxonomy,element,parent\nhush-taxonomy,hush-element,\n")
    (folder / "systems.csv").write_text("name,type\nhush-system,report\n")
    (folder / "flows.csv").write_text(
        "producer,consumer,treatment,hush-taxonomy\nhush-system,hush-system,create,hush-element\n"
    )
    world.server.command("flows", "import", folder, "--organization", "hush-org")
