"""Rules and queries in another vocabulary's terms, for whoever reads them there."""

from dataclasses import dataclass, replace

from fcd.lexicon import Lexicon, term_in, value_map
from fcd.rules.document import Node
from fcd.rules.model import Party, Rule, RuleSet
from fcd.scoring.plan import Plan


@dataclass(frozen=True)
class Translator:
    """Terms and listed values are translated. A pattern cannot be, and stays as written."""

    source: Lexicon | None
    target: Lexicon | None

    def term(self, name: str) -> str:
        return term_in(self.target, self._concept(name), name)

    def sql(self, text: str) -> str:
        from sqlglot import exp, parse_one

        tree = parse_one(text)
        changed = False
        for column in list(tree.find_all(exp.Column)):
            values = self._values(column.name)
            if isinstance(column.parent, exp.EQ | exp.NEQ | exp.In):
                for literal in column.parent.iter_expressions():
                    if literal.is_string and literal.name in values:
                        literal.set("this", values[literal.name])
                        changed = True
            if (name := self.term(column.name)) != column.name:
                column.set("this", exp.to_identifier(name))
                changed = True
        return tree.sql() if changed else text

    def rules(self, rules: RuleSet) -> RuleSet:
        if not self.source or not self.target or self.source.vocabulary == self.target.vocabulary:
            return rules
        return replace(
            rules,
            vocabulary=self.target.vocabulary,
            key=self._terms(rules.key),
            terms=None if rules.terms is None else self._terms(rules.terms),
            sensitive=self._terms(rules.sensitive),
            derive={self.term(name): self._sql(sql) for name, sql in rules.derive.items()},
            dataset=replace(rules.dataset, columns=tuple(map(self.term, rules.dataset.columns))),
            rules=tuple(map(self._rule, rules.rules)),
        )

    def _rule(self, rule: Rule) -> Rule:
        settings = dict(rule.settings)
        if check := settings.get("check"):
            settings["check"] = self._sql(check)
        if others := settings.get("determined_by"):
            settings["determined_by"] = Node(list(self._terms(tuple(others.items()))))
        if (listed := settings.get("values")) and (values := self._values(rule.names[0])):
            texts = [str(item.value) for item in listed.items()]
            settings["values"] = Node.of([values.get(text, text) for text in texts])
        terms = self._terms(rule.terms)
        return replace(
            rule,
            terms=terms,
            settings=settings,
            when=rule.when and self._sql(rule.when),
            # Check ids stay as written.
            id=rule.id or (None if terms == rule.terms else "+".join(rule.names)),
        )

    def _terms(self, nodes: tuple[Node, ...]) -> tuple[Node, ...]:
        return tuple(replace(node, value=self.term(node.text())) for node in nodes)

    def _sql(self, node: Node) -> Node:
        return replace(node, value=self.sql(node.text()))

    def _values(self, term: str) -> dict[str, str]:
        return value_map(self.source, self.target, self._concept(term))

    def _concept(self, term: str) -> str | None:
        return self.source.concept_of(term) if self.source else None


def parties_for(plan: Plan, reader: Lexicon | None) -> tuple[Party, ...]:
    """The plan's rules as a reader of this vocabulary sees them."""
    return tuple(
        replace(party, rules=Translator(plan.lexicon_of(party), reader).rules(party.rules))
        for party in plan.parties
    )
