"""FCD.Measure130 measures accuracy, consistency and currentness, aligned with ISO 8000-130.

This package is internal: any release may change its names.
"""

from fcd_130.stage import measure_accuracy

__all__ = ["measure_accuracy"]
