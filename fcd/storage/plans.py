"""Plans by their hash. They never change, so each process keeps those it has used."""

from functools import lru_cache

from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.storage.blobs import BlobRef, Blobs
from fcd.tables.table import Shape

_KEPT = 128


class Plans:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self.put = lru_cache(_KEPT)(self._put)
        self.get = lru_cache(_KEPT)(self._get)
        self.program = lru_cache(2 * _KEPT)(self._program)

    def _put(self, plan: Plan) -> str:
        return self._blobs.put("plans", plan.to_json(), ".json").sha256

    def _get(self, digest: str) -> Plan:
        return Plan.from_json(self._blobs.get(BlobRef(f"plans/{digest}.json", digest)))

    def _program(self, digest: str, shape: Shape, *, for_receiver: bool = False) -> Program:
        return Program(self.get(digest), shape, for_receiver=for_receiver)
