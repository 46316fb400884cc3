"""The command line. It only parses and prints, and loads one command's module at a time."""

from collections.abc import Sequence
from importlib import import_module

import click

from vault_indexer import __version__
from vault_indexer.cli.output import print_json, printable
from vault_indexer.cli.session import Session
from vault_indexer.errors import UsageError, VaultError
from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.vault import Vault

# As `--help` groups them, each with its module.
_GROUPS = {
    "Find": {
        "search": "reading",
        "get": "reading",
        "lookup": "browsing",
        "show": "browsing",
        "list": "browsing",
        "dashboard": "dashboard",
    },
    "Write": dict.fromkeys(("store", "log", "update", "confirm", "edit", "mv", "forget"), "writing"),
    "Agents": {"connect": "agents", "recall": "recalling", "context": "recalling"}
    | {"mcp": "agents", "tool": "agents", "hook": "hooking"},
    "Keep track": dict.fromkeys(("task", "goal", "issue", "contact", "procedure", "credential"), "")
    | {"record": "records", "skills": "working"},
    "Look back": dict.fromkeys(("history", "provenance", "undo", "checkpoint"), "past"),
    "Organise": {
        "link": "linking",
        "graph": "linking",
        "scope": "scoping",
        "categories": "browsing",
        "stats": "browsing",
    },
    "Maintain": {"maintain": "upkeep", "review": "reviewing", "proposals": "reviewing", "duplicates": "upkeep"}
    | dict.fromkeys(MAINTENANCE_STEPS, "upkeep"),
    "Move": dict.fromkeys(("export", "import"), "exchanging"),
    "Devices": dict.fromkeys(("sync", "clone", "remote", "conflicts", "hooks"), "syncing")
    | dict.fromkeys(("backup", "restore"), "safekeeping"),
    "Set up": {
        "init": "setup",
        "config": "setup",
        "status": "indexing",
        "index": "indexing",
        "doctor": "doctoring",
        "clean": "doctoring",
        "watch": "watching",
        "sidecar": "watching",
        "benchmark": "measuring",
    },
}
_COMMANDS = {name: module for group in _GROUPS.values() for name, module in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if _COMMANDS.get(cmd_name):
            return _load(cmd_name)
        from vault_indexer.cli.records import kind_command, kinds_here

        kinds = kinds_here(ctx)
        return kind_command(kinds.named(cmd_name)) if cmd_name in (*kinds.by_name, *kinds.problems) else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(10), (self.get_command(ctx, name) or self).get_short_help_str(66)) for name in names]
                )


def _load(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"{__name__}.{_COMMANDS[name]}"), f"{name}_command")
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--vault", metavar="DIR", help="The vault. Default: $VAULT_DIR, or the one that you are in.")
@click.version_option(__version__, message="vault-indexer %(version)s")
@click.pass_obj
def cli(session: Session, vault: str | None) -> None:
    """Long-term memory for AI agents, kept as plain markdown in git."""
    session.folder = vault


def run(arguments: Sequence[str], warm: Vault | None = None, stdin: str | None = None) -> int:
    """Runs a command line and gives its exit code. The sidecar passes the vault that it keeps `warm`."""
    try:
        return int(cli.main(list(arguments), "vault", standalone_mode=False, obj=Session(warm, stdin)) or 0)
    except click.Abort:
        return 130
    except click.ClickException as error:
        if isinstance(error, click.NoSuchOption) and error.option_name == "--vault":
            error = click.UsageError("put --vault DIR before the command's name", error.ctx)
        elif isinstance(error, click.NoSuchOption):
            error = click.UsageError(f"{error.format_message()} Text that starts with - goes after --.", error.ctx)
        error.show()
        message, code = error.format_message(), error.exit_code
    except (VaultError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        message, code = str(error), 2 if isinstance(error, UsageError) else 1
    if "--json" in (arguments[: arguments.index("--")] if "--" in arguments else arguments):
        print_json({"error": message})
    return code
