"""The bus runs the accuracy stage as a service."""

from fcd.checks.kind import MEASURED_BY_130
from fcd.scoring.program import Program
from fcd_130.stage import measure_accuracy
from fcd_runtime.bus.envelope import MEASURE130
from fcd_runtime.bus.measuring import Measurer


def _levels(program: Program) -> list[str]:
    return [view.accuracy for view in program.views]


MEASURER = Measurer(MEASURE130, measure_accuracy, MEASURED_BY_130, _levels)
