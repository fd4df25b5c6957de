"""Plans are stored by their hash. They never change, so a process keeps those it has used."""

from weakref import WeakKeyDictionary

from cachetools import cached

from fcd.caches import cached_by_width
from fcd.rules.model import Role
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.tables.table import Shape
from fcd_runtime.storage.blobs import BlobRef, Blobs


def plan_file(digest: str) -> BlobRef:
    return BlobRef(f"plans/{digest}.json", digest)


class Plans:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._put_once = cached(WeakKeyDictionary[Plan, str](), lambda plan: plan)(self._put)
        self.get = cached_by_width(lambda plan: plan.width)(self._get)
        self.program = cached_by_width(lambda program: program.width)(self._program)

    def put(self, plan: Plan) -> str:
        """Store the plan, and give its hash. Erasure may remove one with a party's own rules."""
        digest = self._put_once(plan)
        may_be_gone = any(party.role is not Role.FEED for party in plan.parties)
        if may_be_gone and not (self._blobs.root / plan_file(digest).key).exists():
            self._put(plan)
        return digest

    def _put(self, plan: Plan) -> str:
        return self._blobs.put("plans", plan.to_json(), ".json").sha256

    def _get(self, digest: str) -> Plan:
        return Plan.from_json(self._blobs.get(plan_file(digest)))

    def _program(self, digest: str, shape: Shape, *, for_receiver: bool = False) -> Program:
        return Program(self.get(digest), shape, for_receiver=for_receiver)
