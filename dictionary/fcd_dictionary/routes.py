"""The dictionary is served over HTTP by these routers, each within the caller's organization."""

from fcd_dictionary.lists.routes import router as lists
from fcd_dictionary.rule_sets.routes import router as rule_sets
from fcd_dictionary.terms.routes import router as terms

ROUTERS = [terms, rule_sets, lists]
