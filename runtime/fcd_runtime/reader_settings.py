"""Reader settings are the form in which a request or a feed gives its reading options."""

from pydantic import BaseModel, ConfigDict, Field, field_validator

from fcd.option_values import CHARACTER_OPTIONS, characters_of


class ReaderSettings(BaseModel):
    """Reader settings say how to read a file. What is left out is detected."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = Field(default=None, max_length=1)
    escape: str | None = Field(default=None, max_length=1)
    short_rows: bool | None = None
    header_row: int | None = Field(default=None, ge=1, le=100_000)
    columns: tuple[str, ...] | None = None
    record: str | None = None
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)

    @field_validator(*CHARACTER_OPTIONS, mode="before")
    @classmethod
    def _characters(cls, given: object) -> object:
        return characters_of(given) if isinstance(given, str) else given
