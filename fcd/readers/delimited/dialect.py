"""How a file of delimited text separates and protects its cells."""

from dataclasses import dataclass

from fcd.errors import InputError
from fcd.readers.options import ReadOptions


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    """Empty in a file of one column."""
    quote: str = '"'
    escape: str = ""
    is_padded: bool = False
    """A space follows each delimiter, so the spaces around a cell are no part of it."""
    is_framed: bool = False
    """Each row stands between two bars, as in a printed list."""

    @classmethod
    def of(cls, delimiter: str, options: ReadOptions) -> "Dialect":
        quote = '"' if options.quote is None else options.quote
        # Some programs call it an escape that a quote is written twice.
        return cls(delimiter, quote, "" if options.escape == quote else options.escape or "")

    def split(self, line: str) -> list[str]:
        """Cut a line at every delimiter, without regard to quotes."""
        return line.split(self.delimiter) if self.delimiter else [line]

    def is_list(self, text: str) -> bool:
        """Tell whether the text holds a delimiter that is not the punctuation of a sentence."""
        if not self.delimiter:
            return False
        in_sentences = 0 if self.is_padded else text.count(f"{self.delimiter} ")
        return text.count(self.delimiter) > in_sentences


FRAMED = Dialect("|", quote="", is_padded=True, is_framed=True)


def refuse_unusable_characters(options: ReadOptions) -> None:
    dialect = Dialect.of(options.delimiter or "", options)
    for name, given in (("quote", dialect.quote), ("escape", dialect.escape)):
        if len(given) > 1 or given.isspace() or given.isalnum():
            raise InputError(f"--{name} is one punctuation mark or 'none', not {given!r}")
        if given and given in dialect.delimiter:
            raise InputError(f"the delimiter {dialect.delimiter!r} must not hold the {name}")
    if "\n" in dialect.delimiter or "\r" in dialect.delimiter:
        raise InputError("the delimiter must not hold a line end")
