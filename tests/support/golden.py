"""A set over two feeds, whose golden feed `g` goes to the application `shop`."""

from fcd_manager.feeds.log import Follower
from tests.support.entities import RULES, Entities


class GoldenSet(Entities):
    def __init__(self, wall, *options, rules=RULES, organization="default"):
        for name in ("f", "e"):
            wall.add_feed(rules, name=name)
        super().__init__(wall, ("f", "e"))
        self.run("app", "add", "shop", "--organization", organization)
        self.run("entity", "golden", "add", "suppliers", "g", "--to", "shop", *options)
        self.client, self.rows = wall.client("shop", organization), {}

    def run(self, *arguments, status=0):
        outcome = self.wall.fcd(*arguments)
        assert outcome.status == status, outcome.stderr
        return outcome.stdout + outcome.stderr

    def send(self):
        self.follow()
        self.wall.follow(Follower.GOLDEN)
        self.wall.run()

    def take(self):
        """Apply all that waits, as the manual says, and return the results."""
        self.send()
        taken = []
        while results := self.client.receive_many(timeout=0):
            for result in results:
                assert not result.is_snapshot
                self.rows |= {row["dq_entity"]: row for row in result.passed.to_dicts()}
                for (entity,) in result.removed.rows():
                    self.rows.pop(entity, None)
            self.client.ack(results)
            taken += results
        return taken

    def held(self):
        """The receiver's golden values and keys, by id."""
        self.take()
        return {
            int(entity): (
                {term: value for term, value in row.items() if value and term[:3] != "dq_"},
                sorted(row["dq_keys"]),
            )
            for entity, row in self.rows.items()
        }

    def truth(self):
        """The same, as the set itself shows it."""
        return {
            each.id: (
                {term: value for term, value in each.golden.items() if value},
                sorted(f"{key.feed}/{key.key}" for key in each.keys),
            )
            for each in self.listed(reveal=True)
        }

    def keys(self):
        return sorted(keys for _, keys in self.held().values())
