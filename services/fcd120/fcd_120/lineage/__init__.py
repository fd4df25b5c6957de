"""Operational lineage: OpenLineage events, and the graph of data sets, jobs and columns.

Events go into an append-only log, and in the same transaction are projected into the graph.
Import each name from its module; this one loads nothing.

Writing (`intake`)
    record_events(database, organization, events) -> [Outcome(status, reason)], one for each dict
    record_events_in(session, organization, events): the same in the caller's transaction. Other
        writers of lineage wait for its end, so call it late, and with many events at once.

The log (`log`)
    read_log(session, after, limit, organization) -> [Logged(position, organization, text, event)]
    last_position(session). Positions count all organizations' events, and commit in their order.

Reading (`queries`; the answers are in `queries.models`). A node goes by its id.
    nodes: find_node(session, caller, name, namespace, kind=, column=), get_node, search_nodes,
        describe(session, ids, when), columns_of. `names.node_id` and `column_id` compute ids.
    edges: When(at, since), or When.of(text, text). Every `when` defaults to the latest.
    traces: trace(session, caller, id, "up" | "down", when, depth=, limit=, direct_only=)
    neighbours: neighbours(session, caller, id, direction, when, paging), counted(session, ids)
    runs: list_runs(session, caller, job_id, paging, when=, state=), run_details, child_runs
    details: node_details(session, caller, id, when), column_edges(session, caller, dataset_id)
    concepts: columns_carrying(session, caller, identifier, when, paging)
    overview: list_namespaces, list_events

Stewards' work (`stewardship`)
    stitches: add_stitch(session, caller, NewStitch), remove_stitch, list_stitches
    suggestions: suggest_stitches(session, caller, paging, node)
    assignments: assign_concept(session, caller, column_id, identifier), unassign_concept

What holds at a time
    A data set comes from the inputs of each job's latest run that wrote it. A JobEvent replaces
    all that the job's JobEvent before it said, columns included. A dropped data set (the facet
    `lifecycleStateChange`) stays in the graph for as long as something made from it does.
    An edge between columns has the `description` of its transformations as its expression.

Concepts
    The data set facet `fcd_concepts` names the dictionary concept of each column:
    {"fields": {"COLUMN": {"concept": "IDENTIFIER"}}}. The latest one replaces those before.
"""
