"""Entity sets on the feeds of a hand-cranked mesh, and suppliers that any matcher tells apart."""

import random

from fcd_manager.entities import decisions, members, question, sets
from fcd_manager.entities.showing import entities
from fcd_manager.feeds.log import Follower
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import Paging, every

RULES = {"key": ["id"], "rules": [{"term": "name", "required": True}]}
SETTINGS = """
terms:
  - {term: name, kind: organization}
  - {term: street, kind: address}
  - {term: postcode, kind: postcode}
  - {term: city, kind: city}
  - {term: phone, kind: phone}
candidates: [{word: name, at_most: 4}, {equal: phone, at_most: 3}, {equal: street, at_most: 5}]
"""
SYLLABLES = [
    first + second for first in "bdfgklmnprstvz" for second in ("a", "el", "in", "o", "ur")
]


def firm(number, key=None, **changed):
    """The same number gives the same firm."""
    draw = random.Random(number)

    def word():
        return "".join(draw.choices(SYLLABLES, k=4)).capitalize()

    return {
        "id": key or f"S{number}",
        "name": f"{word()} {word()} GmbH",
        "street": f"{word()}weg {draw.randint(1, 99)}",
        "postcode": str(draw.randint(10000, 99999)),
        "city": word(),
        "phone": f"+49 {draw.randint(200, 999)} {draw.randint(100000, 999999)}",
        **changed,
    }


def respelt(number, key, **changed):
    """The firm with a typo in its name, and without its phone."""
    name = firm(number)["name"]
    return firm(number, key, **{"name": name[:5] + name[6:], "phone": None, **changed})


def firms(count):
    """So many firms that a few changes among them need no full match."""
    return [firm(1000 + number) for number in range(count)]


class Entities:
    def __init__(self, wall, feeds=("f",), name="suppliers", **settings):
        self.wall, self.name, self.logs = wall, name, wall.manager.logs
        self.database, self.store = wall.manager.database, wall.manager.store
        with self.database.used_by(OPERATOR).write() as session:
            sets.add_set(session, OPERATOR, sets.NewSet(name=name, feeds=list(feeds), **settings))

    def publish(self, *records, feed="f", **options):
        result = self.wall.publish(list(records), feed, **options)
        self.follow()
        return result

    def delete(self, *keys, feed="f"):
        self.publish(*({"id": key, "dq_delete": "true"} for key in keys), feed=feed)

    def follow(self):
        self.wall.run()
        self.wall.follow(Follower.ENTITIES)

    def change(self, function, *arguments, caller=OPERATOR):
        with self.database.used_by(caller).write() as session:
            return function(session, caller, self.name, *arguments)

    def add_feed(self, feed):
        self.change(members.add_member, feed)
        self.follow()

    def set(self, match):
        self.change(sets.change_settings, sets.SetSettings(match=match))
        self.follow()

    def match_again(self):
        self.change(sets.match_again)
        self.follow()

    def read(self, function, *arguments, caller=OPERATOR, reveal=False):
        with entities.caught_up(self.logs, caller, self.name, reveal=reveal) as masking:
            return function(masking, *arguments)

    def view(self):
        with self.database.read() as session:
            return sets.show_set(session, OPERATOR, self.name)

    def listed(self, **options):
        return list(every(lambda paging: self.read(entities.list_entities, paging, **options)))

    def ids(self):
        return {key.key: each.id for each in self.listed() for key in each.keys}

    def groups(self):
        """The keys of each entity that has several records."""
        return sorted(sorted(k.key for k in each.keys) for each in self.listed() if each.keys[1:])

    def unsure(self):
        return self.read(entities.list_unsure, Paging(limit=1000)).items

    def entity(self, id, **options):
        return self.read(entities.show_entity, id, **options)

    def of(self, key, feed="f", **options):
        return self.entity(self.read(entities.entity_of_key, feed, key, reveal=True), **options)

    def number(self, key):
        return next(k.number for each in self.listed() for k in each.keys if k.key == key)

    def same(self, *keys):
        return decisions.say_same(self.logs, OPERATOR, self.name, *map(self.number, keys))

    def different(self, *keys):
        return decisions.say_different(self.logs, OPERATOR, self.name, *map(self.number, keys))

    def choose(self, key, term):
        return decisions.choose_value(self.logs, OPERATOR, self.name, self.number(key), term)

    def undo(self, decision):
        return decisions.undo(self.logs, OPERATOR, self.name, decision.number)

    def like(self, record, caller=OPERATOR, **options):
        asked = self.database, self.store, caller, self.name, record
        return question.entities_like(*asked, **options)
