"""Reads the product's outward surface off the code: for the generated references, and for the list of promises."""

import dataclasses
import inspect
import json
import re
import sys
from importlib import import_module
from pkgutil import walk_packages

import click

import vault_indexer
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
    yield from (
        f"error {name}"
        for name, each in vars(errors).items()
        if inspect.isclass(each) and issubclass(each, errors.VaultError)
    )
    yield from _api()


def _api():
    """Vault, and every class of ours that is reached through what it returns."""
    for module in walk_packages(vault_indexer.__path__, "vault_indexer."):
        if not module.name.endswith(("__main__", ".fsevents")):  # The second loads only on macOS.
            import_module(module.name)
    ours = [m for name, m in sys.modules.items() if name.startswith("vault_indexer.")]
    waiting, seen = [Vault], {Vault}
    for owner in waiting:
        returned = []
        for field in dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ():
            if field.type is not Access:  # The manual does not show what a part of the API works through.
                yield f"api {owner.__name__}.{field.name}"
                returned.append(field.type)
        for name, member in inspect.getmembers(
            owner, lambda each: inspect.isroutine(each) or isinstance(each, property)
        ):
            function = getattr(member, "fget", member)
            if not name.startswith("_") and (getattr(function, "__module__", None) or "").startswith("vault_indexer"):
                yield f"api {owner.__name__}.{name}"
                signature = inspect.signature(function)
                arguments = [each for each in signature.parameters.values() if each.name != "self"]
                for n, each in enumerate(arguments):
                    place = f"{n}:" * (each.kind == each.POSITIONAL_OR_KEYWORD)
                    yield f"api {owner.__name__}.{name}({place}{each.name})"
                returned.append(signature.return_annotation)
        for word in re.findall(r"[\w.]+", str(returned)):
            module, _, name = word.rpartition(".")
            homes = [sys.modules[module]] if module in sys.modules else [sys.modules[owner.__module__], *ours]
            found = next((vars(m)[name] for m in homes if inspect.isclass(vars(m).get(name))), None)
            if found and found.__module__.startswith("vault_indexer") and found not in seen:
                seen.add(found)
                waiting.append(found)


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
