"""Fuzzes a rule file's way to a verified plan: python fuzz/rules.py [yaml|sql] [options]."""

import json
import re
import sys

import atheris
from harness import EXAMPLES, ROOT, fuzz

with atheris.instrument_imports(include=["fcd"], enable_loader_override=False):
    import fcd.expressions.sql.translator  # noqa: F401 (FCD itself loads it only on use)
    from fcd.checks import KINDS
    from fcd.checks.parse import FILE_KEYS, parse_rules
    from fcd.readers.source import Source
    from fcd.rule_files import read_document
    from fcd.rules.lists import ReferenceList
    from fcd.rules.model import RULE_OPTIONS, Party, Role
    from fcd.scoring.plan import Plan
    from fcd.scoring.program import verify

MANUAL = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")
SQL = [
    "n > 1 AND NOT (t IS NULL OR t LIKE 'A%') AND d BETWEEN '2020-01-01' AND CURRENT_DATE",
    "CASE WHEN t IN ('a', 'b') THEN upper(t) || '-' ELSE coalesce(\"a/b\", 'x') END = lpad(t, 3)",
    "round(n / 3, 2) + power(n, 2) % 7 - abs(CAST(t AS INTEGER)) <> length(substring(t, 1, 2))",
    "d + INTERVAL '1' MONTH > DATE '2024-03-01' - 3 AND extract(year FROM d) = year(now())",
    "regexp_like(regexp_replace(t, '(a)', '\\1'), 'b+') AND split_part(t, '-', 2) IS NOT NULL",
]
EVERY_KEY = """{lists: {l: [[a, 1]]}, missing: [x], decimal: ",",
terms: [a], completeness: {weight: 5},
rules: [{term: [a, b], source: l, ignore_case: true}, {term: c, determined_by: [a], id: x},
{term: d, type: date, date_format: "%d.%m.%Y", min: 01.01.2020, max_age: 3d},
{term: n, type: number, max: 1e3, min_length: 1, unique: keep_first, format: iban}]}"""


def plan_of_yaml(content: bytes) -> None:
    def any_list(_source: object, rule: object) -> ReferenceList:
        return ReferenceList.of([], len(rule.terms))  # so that no file is opened

    rules = parse_rules(read_document(Source("rules.yaml", content)), any_list)
    verify(Plan.of([Party("feed", Role.FEED, rules)]))


def plan_of_sql(content: bytes) -> None:
    """Mutated YAML seldom gets as far as its SQL, so here only the SQL is mutated."""
    sql = content.decode(errors="ignore")
    typed = [{"term": "n", "type": "number"}, {"term": "d", "type": "date"}]
    uses = [
        {"rules": [*typed, {"term": "t", "check": sql}]},
        {"rules": typed, "derive": {"x": sql}},
    ]
    plan_of_yaml(json.dumps(uses[len(content) % 2], ensure_ascii=False).encode())


def main() -> None:
    kind = sys.argv.pop(1) if sys.argv[1:] else ""
    if kind == "sql":
        words = re.findall(r"`([^`\n]{1,30})`", MANUAL.partition("\n## SQL")[2])
        calls = [f"{word}(t)" for word in words if word.isidentifier()]
        fuzz(kind, plan_of_sql, map(str.encode, SQL), [*words, *calls, "NULL", "1e999", "''"])
    elif kind == "yaml":
        texts = [EVERY_KEY, *re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)]
        seeds = [*map(str.encode, texts), *(each.read_bytes() for each in EXAMPLES.rglob("*.yaml"))]
        keys = [f"{key}: " for key in (*KINDS, *FILE_KEYS, *RULE_OPTIONS)]
        fuzz(kind, plan_of_yaml, seeds, [*keys, "&a ", "*a", "<<: ", "!!", "[]", "{}", "---\n"])
    else:
        sys.exit("name what to fuzz: yaml or sql")


if __name__ == "__main__":
    main()
