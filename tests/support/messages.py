"""Both schema validators, on the schema as users find it."""

from functools import cache

import xmlschema
from lxml import etree

from tests.support.programs import ROOT

XSD = ROOT / "xsd" / "md-1.xsd"
NAMES = {"m": "urn:fcd:md:1"}


@cache
def _validators():
    return etree.XMLSchema(file=str(XSD)), xmlschema.XMLSchema(XSD)


def valid_tree(content):
    with_lxml, with_xmlschema = _validators()
    tree = etree.fromstring(content)
    with_lxml.assertValid(tree)
    with_xmlschema.validate(tree)
    return tree
