"""FCD.110: terms to concepts and back, aligned with ISO 8000-110."""

from fcd_110.coding import Decoding, decode, encode, examine

__all__ = ["Decoding", "decode", "encode", "examine"]
