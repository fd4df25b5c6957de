"""A payment system takes the suppliers that passed, under its own names and codes."""

import os

from icsapi import Client

with Client(os.environ["FCD_URL"], token=os.environ["FCD_TOKEN"]) as fcd:
    result = fcd.receive(timeout=30)
    report = result.report
    print(f"payments: {report['passed']} of {report['records']} suppliers from {result.sender}")
    print(result.passed.select("VendorNo", "VendorName", "DueInDays", "dq_completeness").head(3))
    result.ack()
