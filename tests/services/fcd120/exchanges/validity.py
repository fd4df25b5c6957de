"""Holds events to the spec: by the official client's classes, which are generated from its schemas,
and by the schemas themselves if `OPENLINEAGE_SPEC` names their folder.
"""

import importlib
import json
import os
import pkgutil
import re
import types
import typing
from enum import Enum
from functools import cache
from pathlib import Path

import attrs
import jsonschema
import openlineage.client.generated as generated
from referencing import Registry, Resource


def assert_valid(events):
    assert events
    for event in events:
        _built(_class_of(event["schemaURL"]), event)
        if _schemas():
            for part in (event, *_facets_in(event)):
                schema = {"$ref": part.get("schemaURL") or part["_schemaURL"]}
                checker = jsonschema.FormatChecker()
                validator = jsonschema.Draft202012Validator
                validator(schema, registry=_schemas(), format_checker=checker).validate(part)


@cache
def _classes():
    names = [each.name for each in pkgutil.iter_modules(generated.__path__)]
    modules = [importlib.import_module(f"{generated.__name__}.{name}") for name in names]
    found = [each for module in modules for each in vars(module).values() if attrs.has(each)]
    return {each.__name__: each for each in found if "_get_schema" in vars(each)}


def _class_of(url):
    """The client may know a later minor version of a facet."""
    found = _classes()[url.rpartition("/")[2]]
    assert len({re.sub(r"-\d+-\d+/", "/", each) for each in (url, found._get_schema())}) == 1
    return found


def _built(kind, given):
    """The classes refuse unknown and missing fields, and this the wrong types."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return _built(arguments[0], given)
    if origin is list:
        assert isinstance(given, list)
        return [_built(arguments[0], each) for each in given]
    if origin is dict:
        return {name: _built(arguments[1], each) for name, each in given.items()}
    if attrs.has(kind):
        return _instance(kind, given)
    if kind is not typing.Any and issubclass(kind, Enum):
        return kind(given)
    assert kind is typing.Any or isinstance(given, int | float if kind is float else kind)
    return given


def _instance(kind, given):
    if "_schemaURL" in given:
        declared = _class_of(given["_schemaURL"])
        # The spec puts assertions among the input facets; producers and backends, in both places.
        assert issubclass(declared, kind) or "Assertions" in declared.__name__
        if declared is kind:  # a facet of FCD's own
            return kind(producer=given["_producer"])
        kind = declared
    hints = typing.get_type_hints(kind)
    own = {name: each for name, each in given.items() if not name.endswith("schemaURL")}
    return kind(**{name.lstrip("_"): _built(hints[name], each) for name, each in own.items()})


@cache
def _schemas():
    folder = os.environ.get("OPENLINEAGE_SPEC")
    documents = [json.loads(p.read_text()) for p in Path(folder).rglob("*.json")] if folder else []
    return Registry().with_resources((d["$id"], Resource.from_contents(d)) for d in documents)


def _facets_in(event):
    for part in (event["run"], event["job"], *event.get("inputs", ()), *event.get("outputs", ())):
        for key in ("facets", "inputFacets", "outputFacets"):
            for name, facet in part.get(key, {}).items():
                if not (part is event["run"] and name == "tags"):  # the client adds this one
                    yield facet
