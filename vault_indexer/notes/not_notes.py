"""Where markdown lies that nobody wrote as a note: dependencies, builds, backups and templates."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from vault_indexer.system.dataless import is_offloaded

_DEPENDENCIES = frozenset(("node_modules", "site-packages", "bower_components", "__pycache__"))
_EDITORS_AND_HOSTS = ("logseq/bak", "logseq/version-files", "memory/dreaming")
# Python's environments, and the caches of Cargo and others, say what they are.
_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# Folders with these names may as well hold notes, so they count as build output only beside a project's manifest.
_OUTPUTS = frozenset(("build", "dist", "out", "target", "vendor", "_site", "Pods"))
_MANIFESTS = (
    "package.json",
    "pyproject.toml",
    "setup.py",
    "Cargo.toml",
    "go.mod",
    "composer.json",
    "Gemfile",
    "Podfile",
)
_TEMPLATE_SETTINGS = {
    "templates.json": "folder",
    "daily-notes.json": "template",
    "plugins/templater-obsidian/data.json": "templates_folder",
}
_NEVER = frozenset((".git", ".vault"))


class Wanted:
    """The paths that `notes.exclude` lets in with a `!`. A path in a dot-folder lets in nothing else of the folder."""

    def __init__(self, exclude: Sequence[str]) -> None:
        listed = (glob[1:].lower().rstrip("*").removeprefix("./").strip("/") for glob in exclude if glob[:1] == "!")
        self._paths = {path for path in listed if _NEVER.isdisjoint(path.split("/"))}
        self._on_the_way: set[str] = set()
        for path in self._paths:
            is_shut = False
            for folder in accumulate(path.split("/")[:-1], "{}/{}".format):
                is_shut = folder not in self._paths and (is_shut or folder.rpartition("/")[2].startswith("."))
                self._on_the_way.update([folder] if is_shut else [])

    def leads_to(self, path: str) -> bool:
        return bool(self._paths) and (path.lower() in self._paths or path.lower() in self._on_the_way)

    def passes_by(self, path: str) -> bool:
        """True for a path in a dot-folder that is entered only to reach some other, wanted path."""
        return (
            bool(self._on_the_way) and path.lower().rpartition("/")[0] in self._on_the_way and not self.leads_to(path)
        )


def holds_no_notes(path: str, place: str) -> bool:
    """True for a folder of dependencies, builds or backups. `path` is relative to the vault, and `place` is on disk."""
    parent, name = os.path.split(place)
    return (
        name.startswith(".")
        or name in _DEPENDENCIES
        or f"/{path}".endswith(tuple(f"/{each}" for each in _EDITORS_AND_HOSTS))
        or (not is_offloaded(place) and any(os.access(f"{place}/{marker}", os.F_OK) for marker in _MARKERS))
        or (name in _OUTPUTS and any(os.access(f"{parent}/{manifest}", os.F_OK) for manifest in _MANIFESTS))
    )


def templates_in(root: str) -> frozenset[str]:
    """The folders and notes that Obsidian's settings name as templates, in lower case."""
    found = set()
    for file, key in _TEMPLATE_SETTINGS.items():
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            with open(f"{root}/.obsidian/{file}", "rb") as opened:
                name = json.load(opened)[key].strip("/").lower()
            found.add(name.removesuffix(".md") + ".md" if key == "template" else name)
    return frozenset(found)
