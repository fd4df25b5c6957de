"""Workload W as the peers get it. Each writes passed and failed rows with reasons, and counts."""

import csv
import sys
from pathlib import Path

FOLDER = Path(sys.argv[1])
DATA, PASSED, FAILED = (
    FOLDER / f"{name}.csv" for name in ("suppliers", "peer-passed", "peer-failed")
)

REQUIRED = ("name", "country", "vat", "email")
PATTERNS = {
    "vat": r"^[A-Z]{2}[0-9]{9}$",
    "iban": r"^[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}$",
    "email": r"^[a-z0-9._]+@[a-z0-9.-]+\.[a-z]{2,}$",
    "phone": r"^\+[0-9]{1,3} [0-9]{6,12}$",
}
LISTS = {
    term: (FOLDER / file).read_text().split()[1:]
    for term, file in (("country", "countries.csv"), ("postcode", "postcodes.csv"))
}
with DATA.open(encoding="utf-8") as file:
    TERMS = next(csv.reader(file))
