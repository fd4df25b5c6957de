"""An ALM tool answers a request for its projects, in its own terms."""

import os

from icsapi import Client

COLUMNS = ["CodProyect", "N°Errors", "DateInit", "DateEnd", "CodProyectManager"]
PROJECTS = [
    dict(zip(COLUMNS, [None, None, "2017-01-02", "2017-04-28", "M7"], strict=True)),
    dict(zip(COLUMNS, ["2", "1", "2017-05-07", "2017-06-30", "M7"], strict=True)),
]

with Client(os.environ["FCD_URL"], token=os.environ["FCD_TOKEN"]) as fcd:
    request = fcd.receive(timeout=30)
    print(f"alm: {request.sender} asks for {', '.join(request.terms)}", flush=True)
    records = [{term: project[term] for term in request.terms} for project in PROJECTS]
    request.answer(records, rules={"completeness": {"weight": 70}})
