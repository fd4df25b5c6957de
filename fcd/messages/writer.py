"""Writes a message to a file, batch by batch."""

from collections.abc import Sequence
from typing import IO

import polars as pl

from fcd.messages.data_xml import DataElements
from fcd.messages.model import Message
from fcd.messages.surroundings import Surroundings
from fcd.tables.table import Column, Table


class MessageWriter:
    """It begins the message. Call `write` for each batch, then `end`, with the levels."""

    def __init__(self, file: IO[bytes], message: Message, columns: Sequence[Column]) -> None:
        self._file = file
        self._data_elements = DataElements(columns)
        self._surroundings = Surroundings(columns, message.parties)
        file.write(self._surroundings.opening(message).encode())

    def write(self, records: pl.DataFrame, findings: pl.DataFrame | None = None) -> None:
        """With `findings`, the records are scored ones, and carry their levels and verdict."""
        elements = self._data_elements.of(records, findings).to_frame()
        elements.write_csv(self._file, include_header=False, quote_style="never")

    def end(self, message: Message) -> None:
        self._file.write(self._surroundings.closing(message).encode())


def write_message(file: IO[bytes], message: Message, table: Table | None = None) -> None:
    writer = MessageWriter(file, message, table.shape.columns if table else ())
    for batch in table.batches() if table else ():
        writer.write(batch)
    writer.end(message)
