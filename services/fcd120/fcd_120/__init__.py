"""FCD.120 keeps provenance and lineage, aligned with ISO 8000-120.

This package is internal: any release may change its names.
"""

from fcd_120.stamps import clean_events, decode_event, encode_event

__all__ = ["clean_events", "decode_event", "encode_event"]
