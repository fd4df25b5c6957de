"""Rules and queries are translated into the vocabulary of whoever reads them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fcd.lexicon import Lexicon, spellings_in, term_in
from fcd.rules.document import Node
from fcd.rules.model import Party, Rule, RuleSet
from fcd.scoring.plan import Plan

if TYPE_CHECKING:
    from sqlglot import exp


@dataclass(frozen=True)
class RuleTranslator:
    """Terms and listed values are translated. A pattern cannot be, and stays as written."""

    source: Lexicon | None
    target: Lexicon | None

    def term(self, name: str) -> str:
        return term_in(self.target, self._concept(name), name)

    def sql(self, text: str) -> str:
        from sqlglot import exp, parse_one

        tree = exp.Paren(this=parse_one(text))  # so that the outermost test can be replaced
        changed = False
        for column in list(tree.find_all(exp.Column)):
            changed |= self._respell_values(column)
            if (name := self.term(column.name)) != column.name:
                column.set("this", exp.to_identifier(name))
                changed = True
        return tree.this.sql() if changed else text

    def _respell_values(self, column: "exp.Column") -> bool:
        """Let `country = 'DE'` ask for every value that means DE to the other side."""
        from sqlglot import exp

        test = column.parent
        if not isinstance(test, exp.EQ | exp.NEQ | exp.In):
            return False
        others: list[exp.Expr] = list(test.iter_expressions())
        others.remove(column)
        if not all(each.is_string for each in others):
            return False
        texts = [each.name for each in others]
        values = self._values(column.name, texts)
        if values == texts:
            return False
        literals = [exp.Literal.string(value) for value in values]
        if isinstance(test, exp.In):
            test.set("expressions", literals)
        elif len(literals) == 1:
            others[0].replace(literals[0])
        else:
            among = exp.In(this=column, expressions=literals)
            test.replace(among if isinstance(test, exp.EQ) else exp.Not(this=exp.Paren(this=among)))
        return True

    def rules(self, rules: RuleSet) -> RuleSet:
        if not self.source or not self.target or self.source.vocabulary == self.target.vocabulary:
            return rules
        return replace(
            rules,
            vocabulary=self.target.vocabulary,
            key=self._terms(rules.key),
            terms=None if rules.terms is None else self._terms(rules.terms),
            sensitive=self._terms(rules.sensitive),
            optional=self._terms(rules.optional),
            derive={self.term(name): self._sql(sql) for name, sql in rules.derive.items()},
            dataset=replace(rules.dataset, columns=tuple(map(self.term, rules.dataset.columns))),
            rules=tuple(map(self._rule, rules.rules)),
            match=rules.match and rules.match.renamed(self.term),
        )

    def _rule(self, rule: Rule) -> Rule:
        settings = dict(rule.settings)
        if check := settings.get("check"):
            settings["check"] = self._sql(check)
        if others := settings.get("determined_by"):
            settings["determined_by"] = Node(list(self._terms(tuple(others.items()))))
        if listed := settings.get("values"):
            texts = [str(item.value) for item in listed.items()]
            settings["values"] = Node.of(self._values(rule.names[0], texts))
        terms = self._terms(rule.terms)
        return replace(
            rule,
            terms=terms,
            settings=settings,
            when=rule.when and self._sql(rule.when),
            trust=rule.trust and self._sql(rule.trust),
            region_term=rule.region_term and self._terms((rule.region_term,))[0],
            unit_term=rule.unit_term and self._terms((rule.unit_term,))[0],
            fixes=(),  # they are for the values as they come, in the rules' own vocabulary
            # Check ids stay as written.
            id=rule.id or (None if terms == rule.terms else "+".join(rule.names)),
        )

    def _terms(self, nodes: tuple[Node, ...]) -> tuple[Node, ...]:
        return tuple(replace(node, value=self.term(node.text())) for node in nodes)

    def _sql(self, node: Node) -> Node:
        return replace(node, value=self.sql(node.text()))

    def _values(self, term: str, values: list[str]) -> list[str]:
        concept = self._concept(term)
        each = (spellings_in(self.source, self.target, concept, value) for value in values)
        return list(dict.fromkeys(spelling for spellings in each for spelling in spellings))

    def _concept(self, term: str) -> str | None:
        return self.source.concept_of(term) if self.source else None


def parties_for(plan: Plan, reader: Lexicon | None) -> tuple[Party, ...]:
    """Give the plan's rules as a reader of this vocabulary sees them.

    Fixes are left out. They judge nothing, and may quote records that the reader is not to see.
    """

    def shown(party: Party) -> RuleSet:
        rules = RuleTranslator(plan.lexicon_of(party), reader).rules(party.rules)
        if not any(rule.fixes for rule in rules.rules):
            return rules
        return replace(rules, rules=tuple(replace(rule, fixes=()) for rule in rules.rules))

    return tuple(replace(party, rules=shown(party)) for party in plan.parties)
