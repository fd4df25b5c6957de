from fcd_120.lineage.names import column_id, node_id

_RUN = "hush-run"


def _id(kind, name, secret="hush"):
    return node_id("hush-org", kind, "hush", f"{secret}-{name}")


NAMES = {
    "node_id": (_id("dataset", "copy"), _id("dataset", "copy", "void")),
    "run_id": _RUN,
    "lineage_name": "hush-copy",
    "lineage_job": (_id("job", "job"), _id("job", "job", "void")),
    "lineage_column": tuple(column_id(_id("dataset", "copy"), each) for each in ("hush", "void")),
}
PARAMETERS = {
    "find_lineage_node": lambda names: {"name": names["lineage_name"]},
    "search_lineage_nodes": lambda names: {"q": names["lineage_name"]},
    "trace_lineage": {"direction": "up"},
    "list_lineage_neighbours": {"direction": "up"},
    "list_lineage_runs": lambda names: {"node_id": names["lineage_job"]},
    "assign_concept": lambda names: {"node_id": names["lineage_column"]},
    "unassign_concept": lambda names: {"node_id": names["lineage_column"]},
}
BODIES = {
    "add_stitch": lambda names: {
        "kind": "same",
        "source": names["node_id"],
        "target": names["lineage_column"],
    },
    "assign_concept": lambda names: {"identifier": names["identifier"]},
}


def plant(world):
    def dataset(name, namespace="hush"):
        concepts = {"fields": {"hush": {"concept": "hush#1"}}}
        return {"namespace": namespace, "name": name, "facets": {"fcd_concepts": concepts}}

    event = {
        "eventTime": "2027-01-01T00:00:00Z",
        "run": {"runId": _RUN},
        "job": {"namespace": "hush", "name": "hush-job"},
        "inputs": [dataset("hush-one"), dataset("hush-two"), dataset("hush-two", "hush-too")],
        "outputs": [dataset("hush-copy")],
    }
    world.provider.http.post(f"{world.server.url}/api/v1/lineage", json=event).raise_for_status()
    world.server.command("lineage", "assign", "hush-copy", "hush", "hush#1")
    stitch = world.server.listed("lineage", "stitch", "add", "hush-one", "hush-copy")["id"]
    return {"stitch_id": (stitch, "0" * len(stitch))}
