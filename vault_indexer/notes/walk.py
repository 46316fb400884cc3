"""Which files are notes, and what their metadata says now."""

import os
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from vault_indexer import places
from vault_indexer.errors import BadNote, NotFound, Refused, VaultUnavailable
from vault_indexer.notes.layout import EXTRA_PREFIX, TRANSCRIPTS
from vault_indexer.notes.not_notes import Wanted, holds_no_notes, templates_in
from vault_indexer.notes.text import is_unicode, read_bytes
from vault_indexer.system.dataless import OFFLOADED, is_dataless, is_offloaded
from vault_indexer.system.names import Spellings, same_name

# Size, mtime, ctime and inode: an edit that keeps the first two still moves the third.
Stamp = tuple[int, int, int, int]
# The coarsest file clock (FAT) ticks every two seconds. Within one tick, a second edit could keep the stamp.
CLOCK_TICK_NS = 2_100_000_000


@dataclass
class Listing:
    """The notes that a scan has found.

    `unreadable` maps paths, whose notes must not be taken for deleted, to the reason. `misnamed` has reasons too.
    The notes in `linked` have a further hard link.
    """

    notes: dict[str, Stamp] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    misnamed: dict[str, str] = field(default_factory=dict)
    linked: set[str] = field(default_factory=set)


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


class Tree:
    """The vault's folder and its named extra paths, seen as one tree. Extra paths appear as `@name/`."""

    def __init__(
        self,
        root: str,
        exclude: Sequence[str] = (),
        extra_paths: Mapping[str, str] | None = None,
        scopes: Mapping[str, str] | None = None,
    ) -> None:
        self.root = root
        self.extras = {EXTRA_PREFIX + name: places.real_path(path) for name, path in (extra_paths or {}).items()}
        # The notes with a further hard link, as of the last scan. A write through that link causes no event here.
        self.linked: set[str] = set()
        self._excluded = glob_matcher(exclude)
        self._templates = templates_in(root)
        self._wanted = Wanted(exclude)
        self._scope_rules = [(glob_matcher([glob]), scope.strip().casefold()) for glob, scope in (scopes or {}).items()]

    def scope_of(self, path: str) -> str | None:
        """By the last path rule that matches."""
        return next((scope for matches, scope in reversed(self._scope_rules) if matches(path)), None)

    def require_own(self, path: str) -> None:
        if is_within(path, TRANSCRIPTS):
            raise Refused("a conversation stays as it was said; store what holds now as a fact, or forget the line")
        if self.is_extra(path):
            raise Refused(f"{path} is in an extra path, which is only read; edit it where it lives")

    def is_extra(self, path: str) -> bool:
        return path.partition("/")[0] in self.extras

    def locate(self, path: str) -> str:
        """Where a path of this tree is on disk."""
        if not (top := self._extra_with(path)):
            return os.path.join(self.root, path)
        base = self.extras[top]
        return os.path.join(os.path.dirname(base) if os.path.isfile(base) else base, path[len(top) + 1 :])

    def _extra_with(self, path: str) -> str:
        """One extra path may appear inside another."""
        return max((top for top in self.extras if is_within(path, top)), key=len, default="")

    def admits(self, path: str, is_folder: bool) -> bool:
        """Whether a path's name, and its folders' names, let it be or hold a note."""
        *folders, name = path.split("/")
        above = ("/".join(folders[: n + 1]) for n in range(len(folders)))
        is_admitted = self._holds_notes(path) if is_folder else _is_note_name(name) and not self._is_left_out(path)
        return is_admitted and all(map(self._holds_notes, above))

    def _holds_notes(self, folder: str) -> bool:
        if folder in self.extras or self._wanted.leads_to(folder):
            return not self._excluded(folder + "/")
        return not (holds_no_notes(folder, self.locate(folder)) or self._is_left_out(folder, "/"))

    def _is_left_out(self, path: str, ending: str = "") -> bool:
        is_a_template = bool(self._templates) and path.lower() in self._templates
        return self._excluded(path + ending) or is_a_template or self._wanted.passes_by(path)

    def own_notes(self) -> list[str]:
        """Not those of extra paths."""
        return sorted(path for path in self.scan().notes if not self.is_extra(path))

    def read_own_notes(self, max_bytes: int) -> dict[str, bytes]:
        """Those that can be read."""
        notes = {}
        for path in self.own_notes():
            with suppress(OSError, BadNote):
                notes[path] = read_bytes(self.locate(path), max_bytes)
        return notes

    def relative(self, name: str) -> str:
        """The tree's spelling of a path that a user gave."""
        folder, base = os.path.split(path := os.path.normpath(name))
        if "\0" in path:
            return path
        if os.path.isabs(path):
            path = os.path.relpath(os.path.join(places.real_path(folder), base), self.root)
        return self.spelled(path, Spellings())

    def spelled(self, path: str, spellings: Spellings) -> str:
        """As a scan lists it, on a disk that finds a file under other spellings too."""
        if not (top := self._extra_with(path)):
            return spellings.on_disk(self.root, path)
        return path if path == top else f"{top}/{spellings.on_disk(self.extras[top], path[len(top) + 1 :])}"

    def note_path(self, name: str) -> str:
        """Raises NotFound unless `name` is a note of this tree."""
        path = self.relative(name)
        if path.split("/")[0] == "..":
            raise NotFound(f"{name} is outside the vault; give a path below {self.root}")
        listing = self.scan([path]) if "\0" not in path else Listing()
        if path in listing.unreadable:
            raise NotFound(f"{name} {listing.unreadable[path]}")
        if path not in listing.notes:
            raise no_such_note(name)
        return path

    def scan(self, under: Sequence[str] = ("",)) -> Listing:
        """The notes at or below the given paths; by default all."""
        try:
            os.scandir(self.root).close()
        except OSError as error:
            raise VaultUnavailable(f"cannot read the vault at {self.root}: {error.strerror}") from None
        listing, spellings = Listing(), Spellings()
        for path in under:
            if path:
                # After a rename from todo.md to TODO.md, the disk may still answer to the old name.
                if self.spelled(path, spellings) == path:
                    self._scan_path(path, listing)
                continue
            self._templates = templates_in(self.root)
            self._walk(self.root, "", listing)
            for name in self.extras:
                self._scan_extra(name, listing)
        self.linked = listing.linked if "" in under else self.linked | listing.linked
        return listing

    def _scan_extra(self, name: str, listing: Listing) -> None:
        base = self.extras[name]
        if os.path.isfile(base):
            _add(listing, f"{name}/{os.path.basename(base)}", os.stat(base))
        elif os.path.isdir(base):
            self._walk(base, name + "/", listing)
        elif not is_within(name, TRANSCRIPTS):  # The first conversation makes that folder.
            listing.unreadable[name] = f"is missing at {base}; mount it, or remove it from notes.extra_paths"

    def _scan_path(self, path: str, listing: Listing) -> None:
        if (top := self._extra_with(path)) and (path == top or not os.path.isdir(self.extras[top])):
            for name in (each for each in self.extras if is_within(each, top)):
                self._scan_extra(name, listing)
            return
        place = self.locate(path)
        try:
            status = os.lstat(place)
        except PermissionError as error:
            listing.unreadable[_printable(path)] = f"cannot be read: {error.strerror}"
            return
        except OSError:
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if stat.S_ISLNK(status.st_mode) or is_other_markdown(path):
            self._name_near_miss(path, listing)
        if not self.admits(path, is_folder) or os.path.realpath(place) != place:
            return
        if is_folder:
            self._walk(place, path + "/", listing)
        elif stat.S_ISREG(status.st_mode):
            _add(listing, path, status)

    def _name_near_miss(self, path: str, listing: Listing) -> None:
        """Notes that the user would expect to find. A symlink may lead anywhere, and so is never followed unasked."""
        place = self.locate(path)
        is_folder, target = os.path.isdir(place), os.path.realpath(place)
        if not self.admits(path + (".md" if is_other_markdown(path) else ""), is_folder) or self._is_left_out(path):
            return
        if is_other_markdown(path) and not is_folder:
            why = "is markdown under another extension; rename it to .md, or list it in notes.exclude"
        elif os.path.exists(target) and not any(is_within(target, each) for each in (self.root, *self.extras.values())):
            why = (
                "is a symlink, which is not followed; add its target to notes.extra_paths, or list it in notes.exclude"
            )
        else:
            return
        listing.misnamed[_printable(path)] = why

    def _walk(self, folder: str, prefix: str, listing: Listing) -> None:
        pending = [(folder, prefix)]
        while pending:
            folder, prefix = pending.pop()
            if prefix and is_offloaded(folder):
                listing.unreadable[_printable(prefix[:-1])] = OFFLOADED
                continue
            try:
                with os.scandir(folder) as found:
                    children = list(found)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                listing.unreadable[_printable(prefix[:-1])] = f"cannot be read: {error.strerror}"
                continue
            for child in children:
                path = prefix + child.name
                try:
                    if child.is_dir(follow_symlinks=False):
                        if path in self.extras:
                            listing.misnamed[path] = "is hidden by the extra path of that name; rename one"
                        elif self._holds_notes(path):
                            pending.append((child.path, path + "/"))
                    elif (
                        _is_note_name(child.name)
                        and child.is_file(follow_symlinks=False)
                        and not self._is_left_out(path)
                    ):
                        _add(listing, path, child.stat(follow_symlinks=False))
                    elif child.is_symlink() or is_other_markdown(child.name):
                        self._name_near_miss(path, listing)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    listing.unreadable[_printable(path)] = f"cannot be read: {error.strerror}"


def no_such_note(name: str) -> NotFound:
    return NotFound(f"{name} does not exist, or is not a note (symlinks, dot-folders and excluded files are not)")


def glob_matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Matches paths as .gitignore does, but in any letter case and normal form."""
    if not globs:
        return lambda path: False
    import pathspec

    spec = pathspec.GitIgnoreSpec.from_lines(map(same_name, globs))
    return lambda path: spec.match_file(same_name(path))


def _add(listing: Listing, path: str, status: os.stat_result) -> None:
    if is_dataless(status):
        listing.unreadable[_printable(path)] = OFFLOADED
    elif path.isascii() or is_unicode(path):
        listing.notes[path] = stamp_of(status)
        if status.st_nlink > 1:
            listing.linked.add(path)
    else:
        listing.misnamed[_printable(path)] = "its name is not UTF-8; rename it"


def is_other_markdown(name: str) -> bool:
    return name.lower().endswith((".markdown", ".mdown", ".mkd", ".mdx", ".qmd", ".rmd"))


def _is_note_name(name: str) -> bool:
    # macOS leaves a binary `._name.md` beside each file on a foreign disk.
    return name[-3:].lower() == ".md" and not name.startswith("._")


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
