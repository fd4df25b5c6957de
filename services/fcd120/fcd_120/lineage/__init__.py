"""Operational lineage is OpenLineage events, and the graph of data sets, jobs and columns.

`accepting` appends events to the `log`, and in the same transaction `projection` turns them into
the graph. `queries` read the graph, and `stewardship` adds what stewards know.

At any time, a data set comes from the inputs of each job's latest run that wrote it. A JobEvent
replaces all that the job's JobEvent before it said, columns included. A dropped data set (the facet
`lifecycleStateChange`) stays in the graph for as long as something made from it does. An edge
between columns has the `description` of its transformations as its expression.

The data set facet `fcd_concepts` names the dictionary concept of each column, as `{"fields":
{"COLUMN": {"concept": "IDENTIFIER"}}}`. The latest one replaces those before.
"""
