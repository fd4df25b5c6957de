"""The manager reads and checks stored records in its own process too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import polars as pl

from fcd.caches import cached_by_width
from fcd.lexicon import Gap
from fcd.limits import Limits
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.scorer import Stage
from fcd.tables.table import Column, Shape
from fcd_runtime.bus.service import PayloadStore
from fcd_runtime.storage.blobs import Blobs


class DecodedColumns(Protocol):
    """Decoded columns are a program's under the receiver's names, some with its own values."""

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @property
    def values(self) -> Mapping[str, pl.Expr]: ...


@dataclass(eq=False)
class RecordStore(PayloadStore):
    """The store holds the records and the plans, and the other services' functions for them.

    `fcd_app` passes those in, since no service imports another. What is cached for a store is keyed
    by the store itself, so a copy begins with nothing cached.
    """

    blobs: Blobs
    limits: Limits
    examine: Callable[[Plan, Shape], tuple[Program, list[Gap]]]
    """FCD.110 tries a translation, so that what it would refuse is never accepted."""
    decode: Callable[[Program], DecodedColumns]
    stages: Sequence[Stage]
    """Stored records are checked again with the measurers' stages."""

    def __post_init__(self) -> None:
        super().__init__(self.blobs)
        self.program_as_sent = cached_by_width(lambda program: program.width)(self._bind)
        self.program_without_cleaning = cached_by_width(lambda p: p.width)(self._bind_uncleaned)

    def _bind(self, plan: str, shape: Shape) -> Program:
        """Bind a plan to records that are stored as they were sent, and not yet encoded."""
        return self.examine(self.plans.get(plan), shape)[0]

    def _bind_uncleaned(self, plan: Plan, shape: Shape) -> Program:
        return self.examine(replace(plan, cleans=False), shape)[0]
