"""`projects`."""

import shlex
from typing import TYPE_CHECKING

import click

from vault_indexer.cli.change_output import report
from vault_indexer.cli.options import json_option, wants_json, write_options
from vault_indexer.cli.output import print_json, say, table
from vault_indexer.cli.session import open_vault, session
from vault_indexer.notes.text import count
from vault_indexer.view.projects import ProjectCount

if TYPE_CHECKING:
    from vault_indexer.facts.projects import Located

_folder_argument = click.argument("folder", type=click.Path(file_okay=False))


@click.group("projects", invoke_without_command=True)
@json_option
def projects_command(as_json: bool) -> None:
    """List the projects and their folders, and say which folder belongs to which."""
    if click.get_current_context().invoked_subcommand:
        return
    with open_vault() as vault:
        counts, switches = vault.projects.list(), vault.projects.switches()
    if as_json:
        print_json({"results": counts, **_by_switch(switches)})
        return
    rows = []
    for each in counts:
        rows += [(each.mark, f"{each.last_day or '':10}  {_size_of(each)}"), *(("", path) for path in each.folders)]
    if not counts:
        say("No project has memory yet. What an agent saves in a repository or a folder is filed under that.")
    if rows := rows + [(f"Memory is {value}", folder) for folder, value in sorted(switches.items())]:
        table(rows)


def _by_switch(switches: dict[str, str]) -> dict[str, list[str]]:
    return {wanted: [folder for folder, value in switches.items() if value == wanted] for wanted in ("on", "off")}


def _size_of(project: ProjectCount) -> str:
    size = f"{count(project.entries, 'entry', 'entries')}, {count(project.facts, 'fact')}"
    if project.conversations:
        return f"{count(project.conversations, 'conversation')}, {size}"
    return f"{size}, {count(project.hand_overs, 'hand-over')}" if project.hand_overs else size


def where_it_belongs(place: "Located") -> str:
    also = f"; it also reads {', '.join(place.also_reads)}" if place.also_reads else ""
    parted = [
        f"; its earlier memory went to {mark}, which `vault projects set {shlex.quote(place.folder)} {mark}` joins"
        for mark in place.parted_from
    ]
    return f"{place.project or 'none'}, since {place.why}{also}{''.join(parted)}"


def _print_place(place: "Located", as_json: bool, *more: str) -> None:
    if wants_json(as_json):
        print_json(place)
        return
    is_off, has = f"Memory is off in and below {place.folder}.", f"The project of {place.folder} is"
    for line in (is_off if place.is_off else f"{has} {where_it_belongs(place)}.", *more):
        say(line)


@projects_command.command("set")
@_folder_argument
@click.argument("name")
@json_option
def set_command(folder: str, name: str, as_json: bool) -> None:
    """Have a folder, and all below it, belong to a new or a known project."""
    with open_vault(reading=False) as vault:
        place = vault.projects.set(folder, name)
    move = shlex.join(["vault", "projects", "move", "REF", "--to", place.project or name])
    _print_place(place, as_json, *([f"{place.left} keeps its memory; `{move}` brings some."] if place.left else []))


@projects_command.command()
@_folder_argument
@json_option
def unset(folder: str, as_json: bool) -> None:
    """Take back `projects set`."""
    with open_vault(reading=False) as vault:
        place = vault.projects.unset(folder)
    move = ["vault", "projects", "move", "--from", place.left or "", "--to", place.folder if place.project else "none"]
    left = f"{place.left} keeps its memory; `{shlex.join(move)}` brings all of it."
    _print_place(place, as_json, *([left] if place.left else []))


@projects_command.command()
@_folder_argument
@json_option
def off(folder: str, as_json: bool) -> None:
    """Have hooks and tools give nothing and keep nothing, in and below a folder."""
    with open_vault(reading=False) as vault:
        _print_place(vault.projects.off(folder), as_json, "What was kept before stays, until you forget it.")


@projects_command.command()
@_folder_argument
@json_option
def on(folder: str, as_json: bool) -> None:
    """Switch memory on again for a folder, also inside one that is off."""
    with open_vault(reading=False) as vault:
        _print_place(vault.projects.on(folder), as_json)


@projects_command.command()
@click.argument("folders", metavar="FOLDER...", nargs=-1, required=True, type=click.Path(file_okay=False))
@json_option
def only(folders: tuple[str, ...], as_json: bool) -> None:
    """Switch memory off everywhere but in these folders. `projects on /` takes that back."""
    with open_vault(reading=False) as vault:
        vault.projects.only(*folders)
        switches = vault.projects.switches()
    if wants_json(as_json):
        print_json(_by_switch(switches))
    else:
        say(f"Memory is on only in {', '.join(_by_switch(switches)['on'])}.")


@projects_command.command()
@click.argument("targets", metavar="[ID|PATH|REF]...", nargs=-1)
@click.option("--to", required=True, metavar="PROJECT", help="A name, a project's folder, or none for everywhere.")
@click.option("--from", "source", metavar="PROJECT", help="Move all that this project has.")
@write_options
def move(targets: tuple[str, ...], to: str, source: str | None, dry_run: bool, as_json: bool) -> None:
    """File facts, notes or entries under another project."""
    with open_vault(reading=False) as vault:
        projects, folder = vault.projects, session().working_folder
        everything_in = projects.find(source, folder) if source else None
        moved = projects.move(targets, to=projects.find(to, folder), everything_in=everything_in, dry_run=dry_run)
    where = f"under {moved.project}" if moved.project else "as holding everywhere"
    report(moved, wants_json(as_json), f"Filed {count(moved.moved, 'thing')} {where}")


@projects_command.command()
@click.argument("id")
@write_options
def split(id: str, dry_run: bool, as_json: bool) -> None:
    """Part repositories that were filed as one, by the name that each line carries. `doctor` gives the ID."""
    with open_vault(reading=False) as vault:
        moved = vault.projects.split(id, dry_run=dry_run)
    report(moved, wants_json(as_json), f"Filed {count(moved.moved, 'thing')} under the projects that they name")
