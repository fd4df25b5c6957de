"""The accuracy stage on the bus."""

from fcd.bus.envelope import MEASURE130
from fcd.bus.measuring import Measurer
from fcd.checks.kind import MEASURED_BY_130
from fcd.scoring.program import Program
from fcd_130.stage import measure_accuracy


def _levels(program: Program) -> list[str]:
    return [view.accuracy for view in program.views]


MEASURER = Measurer(MEASURE130, measure_accuracy, MEASURED_BY_130, _levels)
