"""FCD.120: provenance, aligned with ISO 8000-120."""

from fcd_120.stamps import decode_event, encode_event

__all__ = ["decode_event", "encode_event"]
