"""xml_baseline.py FILE: lxml's iterparse reads a message's records into columns, and no more."""

import sys
from collections import defaultdict

from lxml import etree

columns = defaultdict(list)
for _, record in etree.iterparse(sys.argv[1], tag="{urn:fcd:md:1}data"):
    for pair in record:
        columns[pair.get("property-ref")].append(pair[0].get("value-ref"))
    record.clear()
    while record.getprevious() is not None:
        del record.getparent()[0]
print(len(columns["id"]))
