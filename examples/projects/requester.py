"""An analytic module asks an ALM tool for its projects, in its own terms."""

import os

from icsapi import Client

TERMS = ["Project", "ErrorNumber", "StartingDate", "EstimatedEndingDate", "Manager"]
RULES = {
    "rules": [{"term": "Project", "required": True}, {"term": "ErrorNumber", "required": True}]
}

with Client(os.environ["FCD_URL"], token=os.environ["FCD_TOKEN"]) as fcd:
    fcd.request("alm", terms=TERMS, rules=RULES, min_completeness=80)
    result = fcd.receive(timeout=30)

    for verdict, records in (("passed", result.passed), ("quarantined", result.quarantined)):
        for record in records.to_dicts():
            print(f"analytics: {verdict}, {record['dq_completeness']:.0f}% complete:", end=" ")
            print({term: record[term] for term in TERMS})
    for event in result.provenance:
        print(f"analytics: {event['event_type']} with {event['vocabulary']} at {event['date']}")
    result.ack()
