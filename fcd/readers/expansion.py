"""How far packed data may grow. A few kilobytes can be made to unpack to more than any disk."""

import gzip
import io

from fcd.errors import LimitError, Place

_MAX_RATIO = 200
"""Real tables pack to between a third and a fiftieth; deflate can reach a thousandth."""
_FREE_BYTES = 32 * 2**20
"""So much does no harm, however well it was packed."""


def refuse_if_bomb(unpacked: int, packed: int, place: Place, advice: str) -> None:
    if unpacked > max(_FREE_BYTES, packed * _MAX_RATIO):
        cause = f"the data unpacks to more than {_MAX_RATIO} times its size"
        raise LimitError(f"{cause} (the limit on the compression ratio); {advice}", place)


class BoundedGzip(gzip.GzipFile):
    """Stops as soon as what it has read so far is past the ratio."""

    def __init__(self, stored: io.BufferedIOBase, place: Place) -> None:
        super().__init__(fileobj=stored)
        self._stored, self._place = stored, place

    def read(self, size: int | None = -1) -> bytes:
        content = super().read(-1 if size is None else size)
        refuse_if_bomb(self.tell(), self._stored.tell(), self._place, "if it is sound, unpack it")
        return content
