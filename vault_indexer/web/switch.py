"""The project switch at the top of every page. Its choice is in the address, so each tab and Back keep their own."""

import os
from collections import Counter

from flask import g, request

from vault_indexer.facts.projects import Known
from vault_indexer.notes.projects import NO_PROJECT, Project
from vault_indexer.vault import Vault


class Switch:
    """`chosen` is None for every project, and for the general memory alone. `value` is what the address has."""

    def __init__(self, vault: Vault) -> None:
        self.known, wanted = vault.projects.known(), request.args.get("project", "").strip()
        project = Project.of_mark(wanted) if wanted.casefold() not in ("", "all") else None
        # A mark holds even when the last of its project's memory has just been forgotten.
        project = vault.projects.find(wanted) if project and not project.ids else project
        self.chosen = project and (self._known_as(project.mark) or Known(project, [], []))
        self.value = self.chosen.project.mark if self.chosen else NO_PROJECT if wanted.casefold() == NO_PROJECT else ""
        self._namesakes = Counter(each.project.name for each in self.known)

    def limited(self, vault: Vault) -> Vault:
        """The vault with the chosen project's memory and the general one."""
        return vault.in_project(self.chosen.project if self.chosen else None) if self.value else vault

    def shows(self, mark: str) -> bool:
        return not (mark and self.value) or bool(self.chosen and self.chosen.project.reads(mark))

    def label(self, mark: str) -> str:
        """A project's name, and where two have one name, its folder or else its id."""
        known = self._known_as(mark)
        project = known.project if known else Project.of_mark(mark)
        if self._namesakes[project.name] < 2:
            return project.name
        return f"{project.name} ({from_home(known.folders[0]) if known and known.folders else project.key})"

    def _known_as(self, mark: str) -> Known | None:
        owners = [each for each in self.known if each.project.owns(mark)]
        return min(owners, key=lambda each: each.project.key != Project.of_mark(mark).key, default=None)


def switch() -> Switch:
    current: Switch = g.switch
    return current


def from_home(folder: str) -> str:
    home = os.path.expanduser("~")
    return f"~{folder.removeprefix(home)}" if folder.startswith(f"{home}/") else folder
