"""The arguments that the handlers read. sqlglot takes those of every dialect, in any function."""

from sqlglot import exp

_USUAL = ("this", "expression", "expressions")
_READ: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Anonymous: (),
    exp.Between: ("this", "low", "high"),
    exp.Case: ("this", "ifs", "default"),
    exp.Cast: ("this", "to"),
    exp.CurrentDate: (),
    exp.If: ("this", "true", "false"),
    exp.Pad: ("this", "expression", "fill_pattern"),
    exp.RegexpLike: ("this", "expression", "flag"),
    exp.RegexpReplace: ("this", "expression", "replacement", "position"),
    exp.Replace: ("this", "expression", "replacement"),
    exp.Round: ("this", "decimals"),
    exp.SplitPart: ("this", "delimiter", "part_index"),
    exp.StrPosition: ("this", "substr"),
    exp.Substring: ("this", "start", "length"),
    exp.TryCast: ("this", "to"),
}


def unread_argument(node: exp.Expr) -> exp.Expr | None:
    """One that the handler would pass over, and so answer another question than was asked."""
    read = _READ.get(type(node), _USUAL)
    return next((each for each in node.iter_expressions() if each.arg_key not in read), None)
