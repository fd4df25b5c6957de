"""Lists what programs can rely on. Each listing maps a thing to its parts, one line for each."""

import ast
import dataclasses
import inspect
import json
import textwrap
import typing
from unittest import mock

import typer.main
from lxml import etree

import fcd_app
import icsapi
from fcd import errors, plugins
from fcd.checks import KINDS
from fcd.profiling.model import Profile
from fcd.readers import READERS
from fcd.report.model import Report
from fcd.rule_schema import rule_schema
from fcd.rules.document import Node
from fcd.values.identifiers import FORMATS
from fcd_app.cli import command_line
from fcd_app.cli.terminal import Exit
from fcd_app.server.api import create_api
from fcd_app.settings import Settings
from tests.support.programs import ROOT

_MADE_BY_THE_CLIENT = (icsapi.Request, icsapi.Result)
_SHOWN_TO_PLUG_INS = {
    "CheckKind": "() key dimension bind description schema is_switch",
    "Dimension": "ACCURACY CONSISTENCY CURRENTNESS",
    "InputError": "() cause place",
    "InputFormat": "() read suffixes options",
    "ReadOptions": "encoding delimiter quote escape short_rows header_row columns sheet record",
    "Source": "open place",
    "ValueFormat": "() described test separators",
    "ValueTest": "of",
    "WrittenCheck": "value label setting",
    "setting": "text texts flag whole_number items entries error",
}
_XSD = "{http://www.w3.org/2001/XMLSchema}"


def python_names():
    found = {"fcd.__version__": [], "fcd.errors.FcdError": ["code"]}
    for package in (icsapi, fcd_app):
        for name in package.__all__:
            thing, title = getattr(package, name), f"{package.__name__}.{name}"
            is_class = inspect.isclass(thing)
            found |= _class(title, thing) if is_class else {f"{title}()": _parameters(thing)}
    return found | _plug_in_names()


def _plug_in_names():
    """Of these classes, only the parts that the manual shows are kept."""
    found = {f"entry points {each.interface.group}": [] for each in (KINDS, FORMATS, READERS)}
    classes = {f"fcd.plugins.{name}": getattr(plugins, name) for name in plugins.__all__}
    for title, kind in (classes | {"fcd.plugins.WrittenCheck.setting": Node}).items():
        shown = _SHOWN_TO_PLUG_INS[title.rpartition(".")[2]].split()
        found[title] = sorted({*_attributes_of(kind), *dir(kind)}.intersection(shown))
        if "()" in shown:
            given = enumerate(inspect.signature(kind).parameters, start=1)
            found[f"{title}()"] = [f"{place}. {name}" for place, name in given if name in shown]
    return found


def _class(title, kind):
    own = [each for each in kind.__mro__ if each.__module__.startswith(("icsapi", "fcd"))]
    found = {} if kind in _MADE_BY_THE_CLIENT else {f"{title}()": _parameters(kind)}
    attributes = {name for each in own for name in _attributes_of(each) if name[0] != "_"}
    methods = {name for name in attributes if inspect.isfunction(getattr(kind, name, None))}
    found[title] = sorted(attributes - methods)
    if issubclass(kind, Exception):
        found[title].append(f"is an {kind.__base__.__name__}")
    if hasattr(kind, "__enter__"):
        found[title].append("is a context manager")
    for name in sorted(methods):
        found[f"{title}.{name}()"] = _parameters(getattr(kind, name))
    return found


def _attributes_of(kind):
    yield from vars(kind)
    if dataclasses.is_dataclass(kind):
        yield from (field.name for field in dataclasses.fields(kind))
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr


def _parameters(function):
    lines = []
    given = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    for place, each in enumerate(given, start=1):
        if each.kind is each.VAR_KEYWORD:
            unpacked = typing.get_args(each.annotation)
            names = unpacked[0].__annotations__ if unpacked else ["of any name"]
            lines += [f"keyword {name}" for name in names]
        elif each.name[0] != "_":
            lead = "keyword" if each.kind is each.KEYWORD_ONLY else f"{place}."
            rest = "required" if each.default is each.empty else f"= {each.default!r}"
            lines.append(f"{lead} {each.name} {rest}")
    return lines


def commands():
    found = {
        f"fcd {name}".strip(): list(_flags(each.params))
        for name, each in commands_by_name().items()
    }
    return found | {"exit status": [f"{each.value} {each.name.lower()}" for each in Exit]}


def commands_by_name(title="", command=None):
    command = command or typer.main.get_command(command_line(None))
    found = {title.strip(): command}
    for name, below in getattr(command, "commands", {}).items():
        found |= commands_by_name(f"{title} {name}", below)
    return found


def _flags(parameters):
    place = 0
    for each in parameters:
        if each.param_type_name == "argument":
            place += 1
            words = [f"{place}. argument"]
        else:
            words = ["/".join([*each.opts, *each.secondary_opts])]
            words += [] if each.is_flag else ["VALUE"]
        words += ["..."] if each.multiple or each.nargs == -1 else []
        if each.required:
            words.append("required")
        elif each.default is not None and each.default is not False:
            words.append(f"= {each.default!r}")
        yield " ".join(words)


def routes():
    manager = mock.Mock()
    document = create_api(manager, [], Settings()).openapi()
    found = {
        f"{method.upper()} {path}": list(_operation(operation))
        for path, operations in sorted(document["paths"].items())
        for method, operation in operations.items()
    }
    for name, schema in document["components"]["schemas"].items():
        found[f"schema {name}"] = list(_fields(schema))
    kinds = [each for each in vars(errors).values() if inspect.isclass(each)]
    found["error codes"] = sorted({each.code for each in kinds if hasattr(each, "code")})
    return found


def _operation(operation):
    for each in operation.get("parameters", ()):
        if each["in"] != "path":
            yield from _field(f"{each['in']} {each['name']}", each["schema"], each.get("required"))
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        yield f"takes {media_type}: {_type(body.get('schema', {}))}"
    for status, reply in operation["responses"].items():
        if status.startswith("2"):
            content = reply.get("content", {}).get("application/json")
            yield f"gives {status}: {_type(content['schema'])}" if content else f"gives {status}"


def _fields(schema):
    yield from (f"value {each}" for each in schema.get("enum", ()))
    for name, each in schema.get("properties", {}).items():
        yield from _field(name, each, name in schema.get("required", ()))


def _field(name, schema, is_required):
    line = f"{name}: {_type(schema)}"
    if isinstance(schema.get("default"), str | int | float):
        line += f" = {json.dumps(schema['default'])}"
    yield f"{line} required" if is_required else line
    for choice in schema.get("anyOf", [schema]):
        yield from (f"{name} may be {each}" for each in choice.get("enum", ()))


def _type(schema):
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return " | ".join(map(_type, schema["anyOf"]))
    if "items" in schema:
        return f"[{_type(schema['items'])}]"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"{{{_type(values)}}}"
    return schema.get("format") or schema.get("type", "any")


def settings():
    defaults = Settings.model_construct()
    return {
        f"FCD_{name.upper()}": [] if value is None else [f"= {value}"] for name, value in defaults
    }


def documents():
    """The keys of rule files, reports and profiles, and the names in messages."""
    found = {"rule file": sorted(set(_keys(rule_schema())))}
    found["report.json"] = list(_paths(Report))
    found["fcd profile --json"] = list(_paths(Profile))
    for definition in etree.parse(ROOT / "xsd" / "md-1.xsd").getroot().iterfind("*[@name]"):
        found[f"message {definition.get('name')}"] = list(dict.fromkeys(_xml_names(definition)))
    return found


def _keys(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        yield from (f"value {each}" for each in schema.get("enum", ()) if isinstance(each, str))
    for each in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(each, dict | list):
            yield from _keys(each)


def _paths(kind, lead=""):
    if typing.is_typeddict(kind):
        for name, each in typing.get_type_hints(kind).items():
            yield lead + name
            yield from _paths(each, f"{lead}{name}.")
    for each in typing.get_args(kind):
        yield from _paths(each, lead)


def _xml_names(definition):
    for each in definition.iterdescendants(f"{_XSD}element", f"{_XSD}attribute"):
        line = f"{etree.QName(each).localname} {each.get('name') or each.get('ref')}"
        yield f"{line} required" if each.get("use") == "required" else line
    for each in definition.iterdescendants(f"{_XSD}enumeration"):
        yield f"value {each.get('value')}"


LISTINGS = {
    "python": python_names,
    "commands": commands,
    "routes": routes,
    "settings": settings,
    "documents": documents,
}
