"""FCD.Measure130: accuracy, consistency and currentness, aligned with ISO 8000-130."""

from fcd_130.stage import measure_accuracy

__all__ = ["measure_accuracy"]
