"""Each kind of check is a `CheckKind` in a module here, and an entry point in pyproject.toml."""

from fcd.checks.kind import MEASURED_BY_130, CheckKind, ValueTest
from fcd.errors import RuleError
from fcd.registry import Interface, Registry
from fcd.rules.model import RULE_OPTIONS

_ONLY_IN_XML = ("position", "order", "dqproperty", "settings")


def _fault_of(name: str, kind: CheckKind) -> str | None:
    if kind.key != name:
        return f"its key is '{kind.key}', and must be the name of its entry point"
    if name in (*RULE_OPTIONS, *_ONLY_IN_XML):
        return f"'{name}' already has a meaning in a rule"
    if kind.dimension not in MEASURED_BY_130:  # the others count only FCD's own checks rightly
        return f"its dimension must be one of {', '.join(MEASURED_BY_130)}"
    return None


KINDS = Registry(Interface("fcd.checks", "key", CheckKind, "bind", ValueTest, RuleError, _fault_of))
