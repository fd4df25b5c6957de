"""Random views, each with its rows worked out in plain Python.

Every row carries the set of table rows that made it, forwards through each operator. That shares
nothing with the drill, which works backwards and asks the database.
"""

from collections import defaultdict
from dataclasses import dataclass

COLUMNS = ("n", "s", "f", "d")
VALUES = {
    "n": [0, 1, 2, None],
    "s": ["a", "b%", "it's", "", None],
    "f": [0.5, 1.25, -2.0, None],
    "d": ["2005-03-07", "2005-03-08", None],
}
BLANK = (None,) * 4


@dataclass
class Relation:
    sql: str
    """A name, or a query in parentheses."""
    rows: list
    """Each a tuple of values, with a set of (table, index)."""


def literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


def _aggregate(function, values):
    present = [value for value in values if value is not None]
    if function == "COUNT":
        return len(present)
    return {"SUM": sum, "MIN": min, "MAX": max}[function](present) if present else None


def _merged(rows):
    sources = defaultdict(set)
    for values, made_of in rows:
        sources[values] |= made_of
    return list(sources.items())


class Warehouse:
    def __init__(self, random, has_full_join):
        self._random, self._count = random, 0
        self._sides = ["INNER", "LEFT", "LEFT", "RIGHT", *["FULL"] * has_full_join]
        self.script, self.tables = [], {}
        for name in ("t1", "t2", "t3"):
            rows = [tuple(random.choice(VALUES[c]) for c in COLUMNS) for _ in range(5)]
            self.tables[name] = rows = [*rows, rows[0], *[BLANK] * (name == "t2")]
            listed = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
            self.script += [
                f"CREATE TABLE {name} (n INTEGER, s VARCHAR(9), f DOUBLE PRECISION, d DATE)",
                f"INSERT INTO {name} VALUES {listed}",
            ]

    def view(self, depth):
        query, rows = self._query(depth)
        name = self._name("v")
        self.script.append(f"CREATE VIEW {name} AS {query}")
        return Relation(name, rows)

    def _name(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def _input(self, depth, ctes):
        kind = self._random.choice(["view", "cte", "subquery", "table"]) if depth else "table"
        if kind == "table":
            name = self._random.choice(list(self.tables))
            return Relation(name, [(row, {(name, i)}) for i, row in enumerate(self.tables[name])])
        if kind == "view":
            return self.view(depth)
        query, rows = self._query(depth)
        if kind == "subquery":
            return Relation(f"({query})", rows)
        name = self._name("c")
        ctes.append(f"{name} AS ({query})")
        return Relation(name, rows)

    def _query(self, depth):
        ctes = []
        query, rows = self._select(depth - 1, ctes)
        for _ in range(self._random.choice([0, 0, 0, 1, 1, 2])):
            other, more = self._select(0, ctes)
            operator = self._random.choice(["UNION", "UNION ALL"])
            query, rows = f"{query} {operator} {other}", rows + more
            rows = _merged(rows) if operator == "UNION" else rows
        return (f"WITH {', '.join(ctes)} {query}" if ctes else query), rows

    def _select(self, depth, ctes):
        random = self._random
        source, names, rows = self._from(depth, ctes)
        if random.random() < 0.4:
            condition, holds = self._condition(names)
            source += f" WHERE {condition}"
            rows = [row for row in rows if holds(row[0])]
        make = self._grouped if random.random() < 0.4 else self._projected
        columns, grouping, rows = make(names, rows)
        listed = ", ".join(f"{each} AS {name}" for each, name in zip(columns, COLUMNS, strict=True))
        if random.random() < 0.25:
            return f"SELECT DISTINCT {listed} FROM {source}{grouping}", _merged(rows)
        return f"SELECT {listed} FROM {source}{grouping}", rows

    def _from(self, depth, ctes):
        left = self._input(depth, ctes)
        if self._random.random() < 0.5:
            return f"{left.sql} x", [f"x.{name}" for name in COLUMNS], left.rows
        right, side = self._input(depth, ctes), self._random.choice(self._sides)
        key = self._random.randrange(4)
        # Under the second condition a row of nulls finds a partner, and looks like padding.
        is_loose = side != "FULL" and self._random.random() < 0.25
        on = f"x.{COLUMNS[key]} = y.{COLUMNS[key]}" + " OR (x.n = 1 AND y.n IS NULL)" * is_loose

        def meets(x, y):
            is_equal = x[key] is not None and x[key] == y[key]
            return is_equal or (is_loose and x[0] == 1 and y[0] is None)

        rows = [(x + y, a | b) for x, a in left.rows for y, b in right.rows if meets(x, y)]
        if side in ("LEFT", "FULL"):
            alone = (row for row in left.rows if not any(meets(row[0], y) for y, _ in right.rows))
            rows += [(x + BLANK, a) for x, a in alone]
        if side in ("RIGHT", "FULL"):
            alone = (row for row in right.rows if not any(meets(x, row[0]) for x, _ in left.rows))
            rows += [(BLANK + y, b) for y, b in alone]
        names = [f"{alias}.{name}" for alias in "xy" for name in COLUMNS]
        return f"{left.sql} x {side} JOIN {right.sql} y ON {on}", names, rows

    def _condition(self, names):
        place = self._random.randrange(len(names))
        value = self._random.choice(VALUES[COLUMNS[place % 4]])
        if value is None:
            return f"{names[place]} IS NULL", lambda row: row[place] is None
        return f"{names[place]} <> {literal(value)}", lambda row: row[place] not in (None, value)

    def _places(self, names):
        return [self._random.randrange(column, len(names), 4) for column in range(4)]

    def _projected(self, names, rows):
        places = self._places(names)
        columns = [names[place] for place in places]
        rows = [(tuple(values[place] for place in places), made_of) for values, made_of in rows]
        if self._random.random() < 0.5:  # it makes different rows alike
            columns[0] = f"CASE WHEN {columns[0]} > 0 THEN 1 ELSE 0 END"
            columns[1] = f"NULLIF({columns[1]}, 'a')"
            rows = [
                ((int(bool(n)), None if s == "a" else s, f, d), made_of)
                for (n, s, f, d), made_of in rows
            ]
        return columns, "", rows

    def _grouped(self, names, rows):
        random = self._random
        keys = random.sample(range(len(names)), random.choice([0, 1, 1, 2]))
        groups = defaultdict(list) if keys else defaultdict(list, {(): []})
        for row in rows:
            groups[tuple(row[0][key] for key in keys)].append(row)
        grouping = f" GROUP BY {', '.join(names[key] for key in keys)}" if keys else ""
        if keys and random.random() < 0.3:
            grouping += " HAVING COUNT(*) > 1"
            groups = {key: members for key, members in groups.items() if len(members) > 1}
        functions = [random.choice(["COUNT", "SUM"]), "MAX", "SUM", "MIN"]
        parts = list(zip(functions, self._places(names), strict=True))
        columns = [names[p] if p in keys else f"{function}({names[p]})" for function, p in parts]
        results = [
            (
                tuple(
                    _aggregate("MIN" if p in keys else function, [row[p] for row, _ in members])
                    for function, p in parts
                ),
                set().union(*(made_of for _, made_of in members)),
            )
            for members in groups.values()
        ]
        return columns, grouping, results

    def sources_of(self, view, values):
        made_of = dict(_merged(view.rows))[values]
        found = defaultdict(list)
        for table, index in made_of:
            found[table].append(self.tables[table][index])
        return {table: sorted(rows, key=repr) for table, rows in found.items()}
