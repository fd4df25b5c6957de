"""Files that people take for tables are refused if they would be misread as text or XML."""

import re

from fcd.errors import InputError
from fcd.readers.source import Source

_PACKED = re.compile(rb"BZh[1-9]1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|PK\x05\x06")
_PDF = re.compile(rb"%PDF-[0-9]")
_PAGE = re.compile(rb"(?:<\?xml[^>]*>\s*)?<(?i:!doctype html|html[\s>])|MIME-Version:")
_FLAT_WORKBOOK = re.compile(
    rb"<(?:\w+:)?Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet|<office:document\s"
)


def refuse_if_no_table(head: bytes, start: bytes, source: Source) -> None:
    """Refuse a file that is no table. `start` is its head without marks, NULs or leading space."""
    if _PACKED.match(head):
        raise InputError("this is packed in another way than gzip; unpack it", source.place)
    if _PDF.match(head):
        raise InputError("this is a PDF; ask for the table that it was printed from", source.place)
    is_markup = start.startswith(b"<")
    if _PAGE.match(start) or (
        is_markup and (source.suffix == ".xls" or _FLAT_WORKBOOK.search(start))
    ):
        cause = "this is a web page or a workbook saved as XML; open it in a spreadsheet"
        raise InputError(f"{cause}, and save it as xlsx or CSV", source.place)
