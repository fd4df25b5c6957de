"""What a receiver's table must hold, worked out from the manual in plain Python.

A record is `(n, text)`. It passes if `n` is a number, or if a steward has fixed or waived that.
"""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Fix:
    sent: str
    value: str


@dataclass
class Version:
    sent: tuple
    delivered: tuple
    fix: Fix | None


@dataclass
class Record:
    sent: tuple | None = None
    fix: Fix | None = None
    waived: set = field(default_factory=set)
    discarded: tuple | None = None
    passed: list = field(default_factory=list)
    """These are its versions that the receiver may hold. It holds the last."""

    @property
    def n(self):
        return self.fix.value if self.fix else self.sent[0]

    @property
    def passes(self):
        return not self.discarded and (self.n.isdigit() or self.n in self.waived)

    def send(self, values):
        self.sent = values
        self.fix = self.fix if self.fix and self.fix.sent == values[0] else None
        self.discarded = self.discarded if self.discarded == values else None
        self.judge()

    def vanish(self):
        self.sent, self.passed = None, []

    def set_fix(self, value):
        self._end_fix()
        self.fix = Fix(self.sent[0], value)
        self.judge()

    def waive(self):
        self.waived.add(self.n)
        self.judge()

    def end_waiver(self):
        self.waived = set()
        self.passed = [version for version in self.passed if version.delivered[0].isdigit()]

    def discard(self):
        self.discarded = self.sent
        if self.passed and self.passed[-1].sent == self.sent:
            self.passed = []

    def undo(self):
        self._end_fix()
        self.end_waiver()
        self.discarded = None
        self.judge()

    def judge(self):
        if self.passes:
            self.passed.append(Version(self.sent, (self.n, self.sent[1]), self.fix))

    def _end_fix(self):
        if self.fix:
            self.passed = [version for version in self.passed if version.fix is not self.fix]
        self.fix = None


class Model:
    def __init__(self, keys):
        self.records, self.kept = {key: Record() for key in keys}, set()

    def keys(self, condition=lambda _record: True):
        return [key for key, record in self.records.items() if record.sent and condition(record)]

    def delta(self, rows, deleted=()):
        for key, values in rows.items():
            self.records[key].send(values)
        for key in deleted:
            self.records[key].vanish()
        self.kept -= {*rows, *deleted}

    def snapshot(self, rows):
        current = self.keys()
        absent = set(current) - set(rows)
        is_too_many = len(current) >= 10 and len(absent) * 5 > len(current)
        self.delta(rows, () if is_too_many else absent)
        self.kept = absent if is_too_many else set()

    def confirm(self):
        self.delta({}, list(self.kept))

    def erase(self, key):
        self.records[key] = Record()
        self.kept.discard(key)

    def table(self):
        return {key: each.passed[-1].delivered for key, each in self.records.items() if each.passed}
