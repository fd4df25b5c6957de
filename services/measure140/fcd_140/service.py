"""The bus runs the completeness stage as a service."""

from fcd.checks.kind import Dimension
from fcd.scoring.program import Program
from fcd_140.stage import measure_completeness
from fcd_runtime.bus.envelope import MEASURE140
from fcd_runtime.bus.measuring import Measurer


def _kept(program: Program) -> list[str]:
    """Name the columns of the levels, and those from which the report counts filled terms."""
    presence, terms = program.presence[program.shown], enumerate(program.shown.terms)
    tests = [term.present for place, term in terms if not presence or place not in presence.places]
    tests += [presence.filled] if presence else []
    filled = {name for test in tests for name in test.meta.root_names()}
    return [*(view.completeness for view in program.views), *sorted(filled)]


MEASURER = Measurer(MEASURE140, measure_completeness, [Dimension.COMPLETENESS], _kept)
