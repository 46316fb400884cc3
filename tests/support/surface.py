"""Reads the product's outward surface off the code: for the generated references, and for the list of promises."""

import ast
import dataclasses
import inspect
import json
import re
import sys
from functools import cache
from importlib import import_module

import click

from vault_indexer import Vault, errors
from vault_indexer.agents.policy import Policy
from vault_indexer.agents.toolset import tools_for
from vault_indexer.cli import cli
from vault_indexer.cli.session import Session
from vault_indexer.config import DEFAULTS, RULES
from vault_indexer.write.access import Access

_GENERATED = "Generated from the code; see [architecture](../architecture.md#what-a-release-promises)."


def commands(context=None):
    """Each with its context. `record KIND` is left out, as it is `KIND` again."""
    context = context or click.Context(cli, info_name="vault", obj=Session(None))
    for name in context.command.list_commands(context):
        if context.info_name != "record" or name == "kinds":
            child = click.Context(context.command.get_command(context, name), context, name)
            yield child
            yield from commands(child) if isinstance(child.command, click.Group) else ()


def command_reference():
    lines = [
        "# Commands",
        "",
        _GENERATED,
        "",
        "`--vault DIR` goes before the command. These mean the same everywhere:",
        "",
    ]
    shared = {
        "--json": "",
        "--dry-run": "",
        "--shared": "",
        "--allow-secret": "",
        "--as-of": "",
        "--include-superseded": "",
    }
    sections = []
    for context in commands():
        command = context.command
        is_group = isinstance(command, click.Group)
        usage = " ".join([context.command_path, *(() if is_group else command.collect_usage_pieces(context)[1:])])
        about = re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.cleandoc(command.help or ""))
        sections += ["", f"{'##' if context.parent.parent is None else '###'} `{usage}`", "", about]
        options = [
            record
            for each in command.params
            if isinstance(each, click.Option) and (record := each.get_help_record(context))
        ]
        common = [name.split()[0] for name, _ in options if name.split()[0] in shared]
        shared |= {name.split()[0]: help for name, help in options if name.split()[0] in shared}
        own = [
            f"- `{name}` {' '.join(help.split())}".rstrip() for name, help in options if name.split()[0] not in shared
        ]
        own += ["- " + ", ".join(f"`{name}`" for name in common)] * bool(common)
        sections += ["", *own] * bool(own)
    return "\n".join([*lines, *(f"- `{name}` {help}" for name, help in shared.items()), *sections, ""])


def config_reference():
    lines = ["# Config", "", _GENERATED, "", "A key with * is [personal](../settings.md#which-file).", ""]
    lines += ["| Key | Default | Takes | Does |", "|---|---|---|---|"]
    for key, rule in RULES.items():
        takes = ", ".join(rule.choices) or ("{:,} to {:,}".format(*rule.between) if rule.between else "")
        lines.append(f"| `{key}`{'*' * rule.personal} | `{json.dumps(DEFAULTS[key])}` | {takes} | {rule.help} |")
    return "\n".join([*lines, ""])


def api_reference():
    lines = ["# Python API", "", _GENERATED, "", "[Building an agent](../building.md) shows it in use."]
    lines += ["Import `Vault` from `vault_indexer`. The other classes are what its methods and properties return."]
    classes = [Vault, *sorted(_classes()[1:], key=lambda each: (each.__name__, each.__module__))]
    for owner in classes:
        base = next((each for each in owner.__mro__[1:] if each in classes), None)
        about = [base and f"Has all that `{base.__name__}` has.", _about(owner)]
        kinds = {field.name: field.type for field in _fields(owner)} or (
            owner.__annotations__ if issubclass(owner, tuple) else {}
        )
        own = [f"`{name}: {_type(kind)}`" for name, kind in kinds.items() if name in owner.__annotations__]
        items = [f"- Fields: {', '.join(own)}"] if own else []
        for name, member, function in _members(owner):
            if name in vars(owner) or not hasattr(base, name):
                prefix = f"{owner.__name__}." * isinstance(vars(owner).get(name), classmethod | staticmethod)
                items.append(f"- `{prefix}{name}{_usage(member, function)}` {_about(function)}".rstrip())
        has_a_namesake = [each.__name__ for each in classes].count(owner.__name__) > 1
        title = owner.__name__ + f" ({owner.__module__.partition('.')[2]})" * has_a_namesake
        parts = [f"## {title}", " ".join(filter(None, about)), "\n".join(items)]
        lines += [line for part in filter(None, parts) for line in ("", part)]
    lines += ["", "## Errors", "", "They are in `vault_indexer.errors`.", ""]
    lines += [f"- `{each.__name__}({each.__base__.__name__})` {_about(each)}" for each in _errors()]
    return "\n".join([*lines, ""])


def _usage(member, function):
    """Defaults and the result's type tell a reader more than the aliases that annotate the arguments."""
    signature = _signature(function)
    bare = [
        each.replace(annotation=each.empty, default=... if inspect.isfunction(each.default) else each.default)
        for each in signature.parameters.values()
    ]
    call = str(inspect.Signature(bare)).replace("=Ellipsis", "=...")
    return (": " if isinstance(member, property) else f"{call} -> ") + _type(signature.return_annotation)


def _type(annotation):
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"ForwardRef\('(.*?)'[^)]*\)", r"\1", re.sub(r"(?:\w+\.)+(?=\w)", "", text)).replace("'", "")


def _about(thing):
    """A dataclass or a named tuple without a docstring has its signature for one."""
    text = thing.__doc__ or ""
    return "" if text.startswith(f"{thing.__name__}(") else " ".join(text.split())


def _errors():
    return [each for each in vars(errors).values() if inspect.isclass(each) and issubclass(each, errors.VaultError)]


def names():
    """All but the JSON fields, which only running the commands can tell."""
    for context in commands():
        yield f"command {context.command_path}"
        options = (each for each in context.command.params if isinstance(each, click.Option) and not each.hidden)
        yield from (
            f"option {context.command_path} {name}" for each in options for name in each.opts + each.secondary_opts
        )
    for tool in tools_for(Policy(exchange_folder=".")).values():
        yield from (f"tool {tool.name} {argument}".rstrip() for argument in ("", *tool.properties))
    yield from (f"setting {key}" for key in RULES)
    yield from (f"error {each.__name__}" for each in _errors())
    yield from _api()


def _api():
    for owner in _classes():
        yield from (f"api {owner.__name__}.{field.name}" for field in _fields(owner))
        for name, _, function in _members(owner):
            yield f"api {owner.__name__}.{name}"
            for n, each in enumerate(_signature(function).parameters.values()):
                place = f"{n}:" * (each.kind == each.POSITIONAL_OR_KEYWORD)
                yield f"api {owner.__name__}.{name}({place}{each.name})"


def _classes():
    """Vault, and every class of ours that is reached through what it returns."""
    reached = [Vault]
    for owner in reached:
        returned = [(owner.__module__, field.type) for field in _fields(owner)]
        returned += [(each.__module__, _signature(each).return_annotation) for _, _, each in _members(owner)]
        for home, annotation in returned:
            for word in re.findall(r"[\w.]+", str(annotation)):
                module, _, name = word.rpartition(".")
                module = module or _imports_of(home).get(name, home)
                found = vars(import_module(module)).get(name) if module.startswith("vault_indexer.") else None
                if inspect.isclass(found) and found.__module__.startswith("vault_indexer") and found not in reached:
                    reached.append(found)
    return reached


@cache
def _imports_of(module):
    """Where each name comes from. One that is imported only for type checking is not in the module."""
    imports = (
        each for each in ast.walk(ast.parse(inspect.getsource(sys.modules[module]))) if isinstance(each, ast.ImportFrom)
    )
    return {alias.name: each.module for each in imports for alias in each.names}


def _fields(owner):
    """The manual does not show what a part of the API works through."""
    return (
        [each for each in dataclasses.fields(owner) if each.type is not Access]
        if dataclasses.is_dataclass(owner)
        else []
    )


def _members(owner):
    for name, member in inspect.getmembers(owner, lambda each: inspect.isroutine(each) or isinstance(each, property)):
        function = getattr(member, "fget", member)
        if not name.startswith("_") and (getattr(function, "__module__", None) or "").startswith("vault_indexer"):
            yield name, member, function


def _signature(function):
    signature = inspect.signature(function)
    return signature.replace(parameters=[each for each in signature.parameters.values() if each.name != "self"])


def json_fields(value, above=""):
    """Not the keys of a table whose keys are data, such as paths or categories."""
    if isinstance(value, list):
        return {field for each in value for field in json_fields(each, above)}
    is_data = above.rpartition(".")[2] in (
        "paths",
        "categories",
        "ages",
        "origins",
        "inputSchema",
        "milliseconds",
        "signals",
        "value",
        "fields",
        "moves",
    )
    if not isinstance(value, dict) or is_data:
        return set()
    return {field for key, each in value.items() for field in (f"{above}.{key}", *json_fields(each, f"{above}.{key}"))}
