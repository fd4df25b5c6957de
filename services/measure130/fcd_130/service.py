"""The accuracy stage on the bus."""

from fcd.bus.envelope import MEASURE130
from fcd.bus.service import Service, Workshop, measurer
from fcd.checks.kind import MEASURED_BY_130
from fcd.scoring.program import Program
from fcd_130.stage import measure_accuracy


def service(workshop: Workshop) -> Service:
    return measurer(MEASURE130, measure_accuracy, MEASURED_BY_130, _levels, workshop)


def _levels(program: Program) -> list[str]:
    return [view.accuracy for view in program.views]
