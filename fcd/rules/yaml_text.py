"""Rule documents as YAML, in which every value is text: `NO` and `0042` stay as typed."""

import yaml

from fcd.errors import Place, RuleError
from fcd.rules.document import MAX_DEPTH, Node, Plain

# Aliases can make a small file stand for a huge tree.
_MAX_NODES = 2_000_000


def read_yaml(text: str, file: str) -> Node:
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _not_yaml(error, file) from error
    except yaml.reader.ReaderError as error:
        place = Place(file, text.count("\n", 0, error.position) + 1)
        raise RuleError("YAML does not allow the control character here", place) from error
    except RecursionError as error:
        raise RuleError("the rules are nested too deeply", Place(file)) from error
    if root is None:
        raise RuleError("the file is empty; for no checks, write 'rules: []'", Place(file))
    return _Converter(file).convert(root, "the rule file", root, depth=0)


def write_yaml(document: Plain) -> str:
    return yaml.safe_dump(
        document, allow_unicode=True, sort_keys=False, default_flow_style=None, width=100
    )


def _not_yaml(error: yaml.MarkedYAMLError, file: str) -> RuleError:
    mark = error.problem_mark or error.context_mark
    place = Place(file, mark.line + 1, mark.column + 1) if mark else Place(file)
    cause = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    if "escape" in cause:
        cause += "; put a pattern in single quotes"
    return RuleError(cause, place)


class _Converter:
    def __init__(self, file: str) -> None:
        self._file = file
        self._nodes = 0

    def convert(self, node: yaml.Node, name: str, anchor: yaml.Node, depth: int) -> Node:
        """`anchor` gives the line: a value's key, or the value itself in a list."""
        place = Place(self._file, anchor.start_mark.line + 1)
        self._nodes += 1
        if depth > MAX_DEPTH or self._nodes > _MAX_NODES:
            raise RuleError("the rules are nested too deeply or repeat too much", place)
        if isinstance(node, yaml.SequenceNode):
            items = [self.convert(item, name, item, depth + 1) for item in node.value]
            return Node(items, name, place)
        if isinstance(node, yaml.MappingNode):
            return Node(self._entries(node, depth), name, place)
        try:
            # JSON writes a character beyond U+FFFF as two escapes, which YAML leaves apart.
            text = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError as error:
            raise RuleError("half of a surrogate pair is no character", place) from error
        return Node(text, name, place)

    def _entries(self, mapping: yaml.MappingNode, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key, value in mapping.value:
            name = self.convert(key, "a key", key, depth + 1)
            if name.text() in entries:
                raise name.error(f"the key '{name.text()}' is given twice")
            entries[name.text()] = self.convert(value, f"'{name.text()}'", key, depth + 1)
        if merged := entries.pop("<<", None):
            for base in merged.value if isinstance(merged.value, list) else [merged]:
                entries = base.entries() | entries
        return entries
