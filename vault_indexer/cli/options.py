"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from vault_indexer.cli.session import session

F = TypeVar("F", bound=Callable[..., Any])


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _remember(_: click.Context, parameter: click.Parameter, value: object) -> None:
    setattr(session(), parameter.name or "", value)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
# These two go to the session, which narrows the vault before a command sees it.
audience_options = together(
    click.option("--scope", expose_value=False, callback=_remember, help="See only this scope and global."),
    click.option("--shared", is_flag=True, expose_value=False, callback=_remember, help="See only what is shared."),
)
time_options = together(
    click.option("--as-of", metavar="DATE", help="What held then, in place of what holds now."),
    click.option("--include-superseded", is_flag=True, help="Also what was superseded, has expired or is archived."),
)
write_options = together(click.option("--dry-run", is_flag=True, help="Show the change, and make none."), json_option)
allow_secret_option = click.option("--allow-secret", is_flag=True, help="What looks like a secret is a false alarm.")
yes_option = click.option("--yes", is_flag=True, help="Do it. Without this, it is only previewed.")
