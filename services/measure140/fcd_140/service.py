"""The completeness stage on the bus."""

from fcd.bus.envelope import MEASURE140
from fcd.bus.service import Service, Workshop, measurer
from fcd.checks.kind import Dimension
from fcd_140.stage import measure_completeness


def service(workshop: Workshop) -> Service:
    dimensions = [Dimension.COMPLETENESS]
    return measurer(
        MEASURE140, measure_completeness, dimensions, lambda v: v.completeness, workshop
    )
