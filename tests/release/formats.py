"""The documents that FCD stores, each with the version of its format."""

from fcd.rules import model
from fcd.scoring import plan
from fcd_120.flows import tables as flows
from fcd_120.lineage import log
from fcd_manager.history.storage import stored_cases, value_blocks
from fcd_manager.results import changes, stored_results
from fcd_runtime import exchanges
from fcd_runtime.bus import envelope

_MODULES = {
    "case counts": stored_cases,
    "changes": changes,
    "envelope": envelope,
    "flows": flows,
    "lineage event": log,
    "passage": exchanges,
    "plan": plan,
    "result and layout": stored_results,
    "rules": model,
    "sheet": value_blocks,
}


def format_versions():
    return {name: module.FORMAT_VERSION for name, module in _MODULES.items()}
