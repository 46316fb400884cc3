"""The command line. It only parses and prints, and loads one command's module at a time."""

from collections.abc import Sequence
from importlib import import_module

import click

from vault_indexer import __version__, places
from vault_indexer.cli.output import print_json, printable
from vault_indexer.cli.session import COMPLETE_VARIABLE, Session
from vault_indexer.errors import UsageError, VaultError
from vault_indexer.settings import MAINTENANCE_STEPS
from vault_indexer.vault import Vault

# As `vault help` groups them.
_GROUPS = {
    "Everyday": "init connect search get store log update forget undo sync dashboard doctor",
    "Set up": "config status completion clean",
    "Read": "browse show lookup list categories stats history provenance graph projects",
    "Change": "write confirm edit mv link scope checkpoint",
    "Keep track": "task goal issue contact procedure credential record skills",
    "Maintain": f"maintain review proposals duplicates {' '.join(MAINTENANCE_STEPS)}",
    "Move": "clone remote conflicts git-hooks backup restore import export",
    "Machinery": "recall context mcp token tool hook index watch sidecar benchmark",
}
# A command lives in the module of its name, unless it is listed here beside a closely related one.
_SHARING_A_MODULE = {
    "search": "get browse",
    "store": "log write update confirm edit mv",
    "lookup": "show list categories stats",
    "history": "provenance undo checkpoint",
    "link": "graph",
    "init": "config completion",
    "doctor": "clean",
    "index": "status",
    "mcp": "tool",
    "maintain": f"duplicates {' '.join(MAINTENANCE_STEPS)}",
    "review": "proposals",
    "sync": "clone remote conflicts git-hooks",
    "backup": "restore",
    "import_export": "import export",
    "recall": "context",
    "sidecar": "watch",
    # A kind of record has no module, since its declaration makes its commands.
    "": "task goal issue contact procedure credential",
}
_COMMANDS = {name: name for names in _GROUPS.values() for name in names.split()}
_COMMANDS |= {name: module for module, names in _SHARING_A_MODULE.items() for name in names.split()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if module := _COMMANDS.get(cmd_name):
            name = f"{cmd_name.replace('-', '_')}_command"
            command: click.Command = getattr(import_module(f"{__name__}.{module}"), name)
            return command
        if cmd_name == "help" and not ctx.resilient_parsing:
            click.echo(self._every_command(ctx), nl=False)
            ctx.exit()
        import difflib

        from vault_indexer.cli.record import kind_command, kinds_here

        kinds = kinds_here(ctx)
        if cmd_name in (*kinds.by_name, *kinds.problems):
            return kind_command(kinds.named(cmd_name))
        if not ctx.resilient_parsing and (
            close := difflib.get_close_matches(cmd_name, [*_COMMANDS, *kinds.by_name], 1)
        ):
            ctx.fail(f"there is no command {cmd_name}; did you mean {close[0]}?")
        return None

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """On one screen of 24 lines, the everyday commands with what they do."""
        formatter.write_usage(ctx.command_path, "[--vault DIR] COMMAND [ARGS]...")
        formatter.write_text(self.help or "")
        self._list(ctx, formatter, _GROUPS["Everyday"])
        formatter.write_paragraph()
        formatter.write_text("`vault help` lists every command: for tasks, maintenance, backups and more.")
        formatter.write_text("Each command has --help, and most have --json. There is also --version.")

    def _every_command(self, ctx: click.Context) -> str:
        formatter = ctx.make_formatter()
        formatter.write_usage(ctx.command_path, "[--vault DIR] COMMAND [ARGS]...")
        for title, names in _GROUPS.items():
            self._list(ctx, formatter, names, title)
        return formatter.getvalue()

    def _list(self, ctx: click.Context, formatter: click.HelpFormatter, names: str, title: str = "Commands") -> None:
        with formatter.section(title):
            formatter.write_dl([(n, (self.get_command(ctx, n) or self).get_short_help_str(200)) for n in names.split()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "--vault",
    metavar="DIR",
    type=click.Path(readable=False),
    help="The vault. Default: $VAULT_DIR, or the one that you are in.",
)
@click.version_option(__version__, message="vault-indexer %(version)s")
@click.pass_obj
def cli(session: Session, vault: str | None) -> None:
    """Long-term memory for AI agents, kept as plain markdown in git."""
    session.folder = vault


def run(arguments: Sequence[str], warm: Vault | None = None, stdin: str | None = None, folder: str = "") -> int:
    """Runs a command line and gives its exit code. The sidecar passes its `warm` vault, and its caller's `folder`."""
    try:
        return int(
            cli.main(
                list(arguments),
                "vault",
                complete_var=COMPLETE_VARIABLE,
                standalone_mode=False,
                obj=Session(warm, stdin, folder or places.working_folder()),
            )
            or 0
        )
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
