"""This route makes a rule of a decision on a value."""

from fastapi import APIRouter

from fcd_manager.feeds.web import Logs
from fcd_manager.rule_fixes.always import RuleFix, RuleFixOutcome, fix_always
from fcd_runtime.web.requests import Steward

router = APIRouter(prefix="/feeds/{name}", tags=["quarantine"])


@router.post("/cases/fix-always")
def fix_cases_always(name: str, fix: RuleFix, caller: Steward, logs: Logs) -> RuleFixOutcome:
    """Try a fix as a rule. With the trial's `tried`, add it to the rules and fix the cases."""
    return fix_always(logs, caller, name, fix)
