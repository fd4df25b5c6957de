"""An ERP publishes its supplier export, and learns what it has to mend."""

import os
from pathlib import Path

from icsapi import Client

with Client(os.environ["FCD_URL"], token=os.environ["FCD_TOKEN"]) as fcd:
    message_id = fcd.publish(Path(__file__).with_name("suppliers.csv"), to="payments")
    result = fcd.result(message_id, timeout=30)

for supplier, findings in result.quarantined.select("id", "dq_findings").rows():
    print(f"erp: {supplier} is held back: {findings}")
