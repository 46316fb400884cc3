"""A file's name has many spellings on a disk that ignores letter case or Unicode's normal forms, as a Mac's does.

The vault knows a file by the one spelling that its folder lists. Git may track it under another (`history/git.py`).
"""

import os
import re
import unicodedata

from vault_indexer.system import this

_LONGEST_PATH = 4096
# Apple's conversion, which git uses, leaves these three ranges alone.
_COMPOSABLE = "[^\u2000-\u2fff\uf900-\ufaff\U0002f800-\U0002faff]+"


def same_name(name: str) -> str:
    """Equal for file names that macOS and Windows take for the same."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def has_other_forms(name: str) -> bool:
    """Every disk of a Mac ignores the normal form, even one that tells letter case apart."""
    return this.IS_MACOS and not name.isascii()


def composed(name: str) -> str:
    """The name as git on this system lists it by default. On macOS an accent is joined to its letter."""
    if not has_other_forms(name):
        return name
    return re.sub(_COMPOSABLE, lambda run: unicodedata.normalize("NFC", run[0]), name)


def ignores_case(file: str) -> bool:
    """Whether the disk of this file does. The file's name must have a letter."""
    folder, name = os.path.split(file)
    return os.path.lexists(os.path.join(folder, name.swapcase()))


class Spellings:
    """Lists each folder once at most, so make one for each operation."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[set[str], dict[str, str]]] = {}

    def on_disk(self, root: str, path: str) -> str:
        """A path below `root` as its folders list it. A part that does not exist stays as it is given."""
        if len(path) > _LONGEST_PATH:
            return path
        names = []
        for name in path.split("/"):
            names.append(self._listed_name(root, name))
            root = os.path.join(root, names[-1])
        return "/".join(names)

    def _listed_name(self, folder: str, name: str) -> str:
        others = {name.swapcase(), unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)} - {name}
        answers_to_another = any(os.path.lexists(os.path.join(folder, other)) for other in others)
        if not answers_to_another or not os.path.lexists(os.path.join(folder, name)):
            return name
        if folder not in self._listings:
            try:
                names = os.listdir(folder)
            except OSError:  # A folder may let us through, and still not show what it has.
                names = []
            self._listings[folder] = set(names), {same_name(each): each for each in names}
        listed, by_same_name = self._listings[folder]
        return name if name in listed else by_same_name.get(same_name(name), name)
