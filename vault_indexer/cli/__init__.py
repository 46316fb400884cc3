"""The command line. It only parses and prints.

Commands load one at a time, and nothing here imports the library until it must: starting up is most of what a
search costs.
"""

import io
import os
import sys
from importlib import import_module

import click

from vault_indexer import __version__
from vault_indexer.errors import UsageError, VaultError

# Each command's module, in the order of `--help`.
_COMMANDS = {
    "search": "reading",
    "get": "reading",
    "status": "indexing",
    "init": "setup",
    "index": "indexing",
    "config": "setup",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{_COMMANDS[cmd_name]}"), f"{cmd_name}_command")
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--vault", metavar="DIR", help="The vault. Default: $VAULT_DIR, or the one that you are in.")
@click.version_option(__version__, message="vault-indexer %(version)s")
@click.pass_context
def cli(ctx: click.Context, vault: str | None) -> None:
    """Long-term memory for AI agents, kept as plain markdown in git."""
    ctx.obj = vault


def main() -> None:
    # Idle BLAS threads would only compete with the model's, and starting them slows every import of NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        sys.exit(cli.main(standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        error.show()
        _fail(error.format_message(), error.exit_code)
    except (VaultError, OSError) as error:
        from vault_indexer.cli.output import printable

        click.echo(f"Error: {printable(str(error))}", err=True)
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)


def _fail(message: str, code: int) -> None:
    from vault_indexer.cli.output import print_json

    options = sys.argv[: sys.argv.index("--")] if "--" in sys.argv else sys.argv
    if "--json" in options:
        print_json({"error": message})
    sys.exit(code)
