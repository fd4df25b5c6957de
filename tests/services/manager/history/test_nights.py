"""A month of nightly snapshots on the mesh, and in the long form also in one process."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from fcd_runtime.bus.envelope import SERVICES
from tests.support.clocks import ShiftedServer
from tests.support.dictionaries import SUPPLIERS
from tests.support.long_form import sized
from tests.support.server import unique

RULES = {
    "vocabulary": "crm",
    "key": ["id"],
    "rules": [
        {"term": "name", "required": True},
        {"term": "country", "source": "iso3166-1"},
        {"term": "vat", "pattern": r"[A-Z]{2}\d{3}", "unique": True},
    ],
}
STRICTER = RULES | {"rules": [*RULES["rules"], {"term": "name", "max_length": 8}]}

FIRST_NIGHT = {
    "S1": {"Firma": "Acme", "Land": "Deutschland", "UStId": "DE111"},
    "S2": {"Firma": "Borg", "Land": "Allemagne", "UStId": "DE222"},
    "S3": {"Firma": "Cato", "Land": "Frankreich", "UStId": "FR-333"},
    "S4": {"Firma": "", "Land": "Frankreich", "UStId": "FR444"},
    "S5": {"Firma": "Eberswalde", "Land": "Deutschland", "UStId": "DE555"},
    "S6": {"Firma": "Fero", "Land": "Deutschland", "UStId": "DE666"},
}
# What the provider changes before each night's file. None takes the record out.
EDITS = {
    4: {"S4": {"Firma": "Dora"}},
    7: {"S2": {"Firma": "Borg AG"}},
    12: {"S6": None},
    14: {"S7": {"Firma": "Acme Two", "Land": "Deutschland", "UStId": "DE111"}},
    21: {"S2": {"Land": "Germany"}},
    23: {"S2": {"Land": "Deutschland"}},
    25: {"S6": FIRST_NIGHT["S6"]},
    27: {"S5": None},
}
# For each record, from each night on: its state when that night's file has come, and its revision.
STORY = {
    "S1": {1: ("passed", 1), 14: ("quarantined", 2), 16: ("passed", 3)},
    "S2": {
        1: ("quarantined", 1),
        3: ("passed", 2),  # fixed on day 2
        7: ("passed", 3),  # a new name; the fix holds
        21: ("quarantined", 4),  # another wrong country; the fix has ended
        23: ("passed", 5),
    },
    "S3": {1: ("quarantined", 1), 4: ("passed", 2), 10: ("quarantined", 3)},  # waived until day 9
    "S4": {1: ("quarantined", 1), 4: ("passed", 2)},
    "S5": {1: ("passed", 1), 19: ("quarantined", 2), 27: ("vanished", 3)},  # rules of day 18
    "S6": {1: ("passed", 1), 12: ("vanished", 2), 25: ("passed", 3)},
    "S7": {14: ("quarantined", 1), 16: ("discarded", 2)},  # on day 15
}
CLOSED = [
    ("S2", 1, 2, "fixed"),
    ("S3", 1, 3, "waived"),
    ("S4", 1, 4, "resent"),
    ("S1", 14, 15, "rechecked"),
    ("S7", 14, 15, "discarded"),
    ("S2", 21, 23, "resent"),
    ("S5", 19, 27, "vanished"),
]
# In these nights the receiver keeps an older version, since the newer one is held back.
STALE = {"S1": (14, 15), "S2": (21, 22), "S5": range(19, 27)}
START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)


def moment(day, hour):
    return START + timedelta(days=day, hours=hour)


def day_of(text):
    return (datetime.fromisoformat(text) - START).days


def expected(night):
    told = {
        key: [step for day, step in story.items() if day <= night] for key, story in STORY.items()
    }
    return {key: steps[-1] for key, steps in told.items() if steps}


def at_turns(night):
    """What is expected of the records whose story turns that night or the next, or ends."""
    states = expected(night)
    turning = {key: states[key] for key in states if {night, night + 1} & {*STORY[key], 31}}
    return sized(usual=turning, long=states)


@pytest.fixture(params=sized(usual=["embedded"], long=["embedded", "mesh"]))
def server(request, tmp_path, clock):
    if request.param == "embedded":
        servers = [ShiftedServer(tmp_path)]
    else:
        settings = {
            "kafka": request.getfixturevalue("broker").address,
            "kafka_prefix": unique("nights"),
            "kafka_partitions": 1,
            "database": request.getfixturevalue("postgresql").new_database(),
        }
        servers = [ShiftedServer(tmp_path, ("serve", "--only", n), **settings) for n in SERVICES]
    with ExitStack() as running:
        for each in servers:
            each.launch()
            running.push(each)
        for each in servers:
            each.wait_until_ready()
        yield servers[0]


class Month:
    def __init__(self, server):
        self.server = server
        server.command("dictionary", "import", server.write(".csv", SUPPLIERS))
        self.erp, self.crm = (server.app("--vocabulary", name) for name in ("erp", "crm"))
        self.feed = server.feed(self.erp, self.crm, RULES, "--snapshot")
        self.steward, self.reader = server.person("steward"), server.app("--steward").http
        self.records, self.messages = dict(FIRST_NIGHT), {}

    def get(self, path, **parameters):
        reply = self.reader.get(f"/feeds/{self.feed}/{path}", params=parameters)
        return reply.raise_for_status().json()

    def explain(self, key, term, day):
        told = self.get("explanation", key=key, term=term, at=moment(day, 3).isoformat())
        (value,) = told["values"]
        return told, value

    def send(self, night):
        for key, edit in EDITS.get(night, {}).items():
            self.records[key] = edit and (self.records.get(key) or {}) | edit
        rows = [",".join([key, *each.values()]) for key, each in self.records.items() if each]
        file = self.server.write(".csv", "\n".join(["Nummer,Firma,Land,UStId", *rows]))
        self.messages[night] = self.erp.client.publish(file, to=self.crm.name)
        return self.receive()

    def receive(self):
        result = self.crm.client.receive(30)
        result.ack()
        return result

    def decide(self, *arguments, delivers):
        options = ["--feed", self.feed, "--as", self.steward.name, "--reason", "asked the supplier"]
        outcome = self.server.listed("case", *arguments, *options)
        assert outcome["released"] == len(delivers)
        if delivers:
            result = self.receive()
            assert (result.is_revision, [result.id]) == (True, outcome["messages"])
            assert result.passed.select("id", "country", "vat").rows() == delivers
            assert result.provenance[0]["application"] == f"person:{self.steward.name}"

    def work(self, day):
        if day == 2:
            self.decide("fix", "S2", "--set", "Land=Deutschland", delivers=[("S2", "DE", "DE222")])
        if day == 3:
            until = moment(9, 0).date()
            self.decide("waive", "S3", "--until", until, delivers=[("S3", "FR", "FR-333")])
        if day == 15:
            self.decide("discard", "S7", delivers=[])
            self.decide("recheck", "S1", delivers=[("S1", "DE", "DE111")])
        if day == 18:
            rules = self.server.write(".yaml", STRICTER)
            trial = self.server.listed("trial", "--feed", self.feed, "--rules", rules, status=1)
            assert [each["key"] for each in trial["newly_failing"]["examples"]] == ["S5"]
            assert (trial["records"], trial["passed_now"], trial["passed_then"]) == (6, 4, 3)
            self.server.command(
                "feed", "set", self.feed, "--rules", rules, "--compatibility", "none"
            )


@pytest.mark.slow
def test_thirty_nights(server, clock):
    month = Month(server)
    for night in range(1, 31):
        clock.set(moment(night, 2))
        if night == 10:  # the waiver that released it has ended
            lost = month.receive()
            assert (lost.is_revision, lost.removed["id"].to_list()) == (True, ["S3"])
        result, states = month.send(night), expected(night)

        def keys(*wanted, states=states):
            return [key for key, (state, _) in states.items() if state in wanted]

        assert result.id == month.messages[night]
        stale = [key for key, nights in STALE.items() if night in nights]
        assert (result.stale["id"].to_list(), result.is_snapshot) == (stale, not stale), night
        assert result.removed["id"].to_list() == {12: ["S6"], 27: ["S5"]}.get(night, []), night
        assert sorted(result.passed["id"]) == keys("passed"), night
        assert sorted(result.quarantined["id"]) == keys("quarantined", "discarded"), night
        if 3 <= night < 21:
            assert result.passed.filter(id="S2")["country"].item() == "DE"
        assert [case["key"] for case in month.get("cases")["items"]] == keys("quarantined"), night
        for key, state in at_turns(night).items():
            told = month.get("explanation", key=key)
            assert (told["state"], told["revision"]) == state, (night, key)
        clock.set(moment(night, 10))
        month.work(night)
    assert month.crm.client.receive(0) is None

    closed = [
        (case["key"], day_of(case["opened_at"]), day_of(case["closed_at"]), case["resolution"])
        for case in month.get("cases", state="closed")["items"]
    ]
    assert sorted(closed) == sorted(CLOSED)
    for night in range(1, 31):
        for key, state in at_turns(night).items():
            told, _ = month.explain(key, "id", night)
            assert (told["state"], told["revision"]) == state, (night, key)
    check_the_stories(month)
    levels = month.get("levels")["items"][::-1]
    assert [each["rule_version"] for each in levels] == [1] * 18 + [2] * 12
    assert [n for n, each in enumerate(levels, 1) if each["vanished"]] == [12, 27]
    assert server.listed("audit", "verify")["is_intact"]


def check_the_stories(month):
    def outcomes(value):
        return {check["id"]: check["outcome"] for check in value["checks"]}

    told, country = month.explain("S2", "country", 20)
    origin, (fix, encoded, decoded) = country["origin"], country["steps"]
    assert (origin["sender"], origin["message_id"]) == (month.erp.name, month.messages[1])
    assert (origin["row"], origin["column"], origin["column_number"]) == (3, "Land", 3)
    assert (fix["before"], fix["after"], day_of(fix["at"])) == ("Allemagne", "Deutschland", 2)
    assert (fix["author"], fix["reason"]) == (f"person:{month.steward.name}", "asked the supplier")
    assert (encoded["term"], decoded["term"], decoded["after"]) == ("S#COUNTRY", "country", "DE")
    assert outcomes(country) == {"country.source": "passed"}
    assert outcomes(month.explain("S2", "Land", 1)[1]) == {"country.source": "failed"}
    assert month.explain("S2", "Firma", 20)[1]["origin"]["message_id"] == month.messages[7]
    assert [each["cause"] for each in told["revisions"]] == ["sent", "fixed", "sent"]

    patterns = [
        outcomes(month.explain("S3", "vat", day)[1])["vat.pattern"] for day in (3, 4, 9, 10)
    ]
    assert patterns == ["failed", "waived", "waived", "failed"]

    # Its history has not grown since the first night, yet it has met the new rules.
    for day, version, checks in ((18, 1, 1), (19, 2, 2)):
        told, name = month.explain("S4", "name", day)
        judgement = told["judgement"]
        assert (judgement["rules"][0]["version"], judgement["message_id"]) == (
            version,
            month.messages[day],
        )
        assert list(outcomes(name).values()) == ["passed"] * checks
