"""FCD.110 translates terms to concepts and back, aligned with ISO 8000-110.

This package is internal: any release may change its names.
"""

from fcd_110.coding import Decoding, decode, encode, examine

__all__ = ["Decoding", "decode", "encode", "examine"]
