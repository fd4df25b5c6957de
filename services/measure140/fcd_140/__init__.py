"""FCD.Measure140: completeness, aligned with ISO 8000-140."""

from fcd_140.stage import measure_completeness

__all__ = ["measure_completeness"]
