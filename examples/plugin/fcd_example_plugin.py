"""This plug-in adds the check `prefix`, the format `isbn` and the input format `toml`."""

import tomllib

import polars as pl

from fcd import plugins


def bind_prefix(check: plugins.WrittenCheck) -> plugins.ValueTest:
    prefixes = check.setting.texts()
    if not prefixes:
        raise check.setting.error("'prefix' is empty, so nothing could pass")
    passes = pl.any_horizontal(check.value.str.starts_with(each) for each in prefixes)
    reason = f"{check.label} does not start with {' or '.join(prefixes)}"
    return plugins.ValueTest.of(passes, reason)


PREFIX = plugins.CheckKind(
    "prefix",
    plugins.Dimension.ACCURACY,
    bind_prefix,
    description="The value starts with one of these.",
    schema={"type": ["string", "array"], "examples": ["[S, T]"]},
)


def is_isbn(texts: pl.Series) -> pl.Series:
    digits = texts.str.replace_all("[ -]", "")
    total = sum(
        digits.str.slice(place, 1).cast(pl.Int64, strict=False) * (3 if place % 2 else 1)
        for place in range(13)
    )
    return digits.str.contains("^97[89][0-9]{10}$") & (total % 10 == 0)


ISBN = plugins.ValueFormat("a valid ISBN", is_isbn, separators=" -")


def read_toml(source: plugins.Source, options: plugins.ReadOptions) -> pl.DataFrame:
    try:
        with source.open() as file:
            records = tomllib.load(file).get(options.record or "record", [])
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise plugins.InputError(f"not valid TOML: {error}", source.place) from error
    return pl.DataFrame(records, infer_schema_length=None, strict=False)


TOML = plugins.InputFormat(read_toml, suffixes=(".toml",), options=("record",))
