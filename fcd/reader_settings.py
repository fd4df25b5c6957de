"""The reading options as a request or a feed gives them."""

from pydantic import BaseModel, ConfigDict, Field


class ReaderSettings(BaseModel):
    """How to read a file. What is left out is detected."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = Field(default=None, ge=1, le=100_000)
    columns: tuple[str, ...] | None = None
    record: str | None = None
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
