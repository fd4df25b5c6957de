"""FCD.Measure140 measures completeness, aligned with ISO 8000-140.

This package is internal: any release may change its names.
"""

from fcd_140.stage import measure_completeness

__all__ = ["measure_completeness"]
