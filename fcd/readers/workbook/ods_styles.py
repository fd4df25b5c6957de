"""OpenDocument's styles tell which sheets are hidden, and give the numbers' format codes."""

from fcd.readers.workbook.archive import Attributes, PartWalker, by_local_name, is_true
from fcd.readers.workbook.formats import NumberFormat, number_format

_LONGEST_MASK = 64
_GENERATIONS = 16


class OdsStyles(PartWalker):
    def __init__(self) -> None:
        super().__init__()
        self.hiding: set[str] = set()
        """These styles hide a sheet."""
        self._clocks: set[str] = set()
        self._styles: dict[str, Attributes] = {}
        self._codes: dict[str, list[str]] = {}
        self._sections: dict[str, list[Attributes]] = {}
        self._formats: dict[str, NumberFormat] = {}
        self._name, self._inserted_at = "", 0
        self._code: list[str] = []
        self._digits: list[str] = []
        self._number: Attributes = {}
        self.on_start = {
            "style": self._start_style,
            "table-properties": self._note_hiding,
            "number-style": self._start_code,
            "text-style": self._start_code,
            "text-content": lambda _: self._code.append("@"),
            "time-style": self._note_clock,
            "date-style": self._note_clock,
            "number": self._start_number,
            "embedded-text": self._start_inserted,
            "text": lambda _: self.text.clear(),
            "map": self._note_section,
        }
        self.on_end = {
            "number-style": self._end_code,
            "text-style": self._end_code,
            "number": self._end_number,
            "embedded-text": self._end_inserted,
            "text": lambda: self._code.append(self._quoted_text()),
        }

    def format_of(self, name: str) -> NumberFormat:
        if name not in self._formats:
            self._formats[name] = number_format(self._code_of(self._number_style(name)))
        return self._formats[name]

    def shows_time_of_day(self, name: str) -> bool:
        """Tell whether the style shows a time of day, as `hh:mm` does and `[hh]:mm` does not."""
        return self._number_style(name) in self._clocks

    def _note_clock(self, attributes: Attributes) -> None:
        style = by_local_name(attributes)
        if is_true(style.get("truncate-on-overflow", "true")):
            self._clocks.add(style.get("name", ""))

    def _number_style(self, name: str) -> str:
        for _ in range(_GENERATIONS):
            style = self._styles.get(name, {})
            if "data-style-name" in style:
                return style["data-style-name"]
            name = style.get("parent-style-name", "")
        return ""

    def _code_of(self, name: str) -> str:
        sections = []
        for each in self._sections.get(name, ()):
            condition = each.get("condition", "").removeprefix("value()").replace("!=", "<>")
            code = self._codes.get(each.get("apply-style-name", ""), [])
            sections.append(f"[{condition}]{''.join(code)}")
        return ";".join([*sections, "".join(self._codes.get(name, []))])

    def _start_style(self, attributes: Attributes) -> None:
        style = by_local_name(attributes)
        self._name = style.get("name", "")
        if style.get("family") == "table-cell":
            self._styles[self._name] = style

    def _note_hiding(self, attributes: Attributes) -> None:
        if by_local_name(attributes).get("display") == "false":
            self.hiding.add(self._name)

    def _start_code(self, attributes: Attributes) -> None:
        self._name, self._code = by_local_name(attributes).get("name", ""), []
        self._codes[self._name] = self._code

    def _end_code(self) -> None:
        self._name, self._code = "", []

    def _note_section(self, attributes: Attributes) -> None:
        if self._name in self._codes:
            self._sections.setdefault(self._name, []).append(by_local_name(attributes))

    def _start_number(self, attributes: Attributes) -> None:
        self._number = by_local_name(attributes)
        zeros = min(int(self._number.get("min-integer-digits", 0)), _LONGEST_MASK)
        self._digits = ["0"] * zeros or ["#"]  # from the right

    def _start_inserted(self, attributes: Attributes) -> None:
        self._inserted_at = min(int(by_local_name(attributes).get("position", 0)), _LONGEST_MASK)
        self.text.clear()

    def _end_inserted(self) -> None:
        self._digits += ["#"] * (self._inserted_at + 1 - len(self._digits))
        self._digits[self._inserted_at] += self._quoted_text()

    def _end_number(self) -> None:
        decimals = self._number.get("min-decimal-places") or self._number.get("decimal-places")
        self._code += ["#,"] * is_true(self._number.get("grouping")) + self._digits[::-1]
        if decimals and int(decimals):
            self._code.append("." + "0" * min(int(decimals), _LONGEST_MASK))

    def _quoted_text(self) -> str:
        return '"' + "".join(self.text).replace('"', "") + '"'
