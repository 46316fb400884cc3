"""Checks of the notes themselves."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from vault_indexer.doctor.findings import ERROR, REMARK, WARNING, Finding, Findings
from vault_indexer.notes.fact import PLAIN_LINK
from vault_indexer.notes.layout import TRANSCRIPTS
from vault_indexer.notes.links import name_of
from vault_indexer.notes.markdown import read_nodes
from vault_indexer.notes.promoted import MEMORY_CHARS, MEMORY_LINES
from vault_indexer.notes.text import STRAY_BYTE, same_name, split_lines
from vault_indexer.notes.walk import is_other_markdown
from vault_indexer.secrets.finding import ALLOW_MARK
from vault_indexer.sync.conflicts import Disputed, list_conflicts
from vault_indexer.view.facts import FactFilter
from vault_indexer.write.access import Access
from vault_indexer.write.change import Change
from vault_indexer.write.leaks import secrets_in

_MARKERS = re.compile(rb"(?m)^<{7} [^\n]*\n(?:(?!<{7} )[^\n]*\n)*?={7}\r?\n")
_ANOTHER_TOOLS_COPY = re.compile(
    r"\.sync-conflict-\d{8}-\d{6}-\w+| \([^()]*conflicted copy[^()]*\)|(?P<icloud> [2-9](?=\.md$))"
)
# An attachment, a folder, or a page of some web site, such as /concepts/soul.
_NO_NOTE = re.compile(r"\.(?!md$)[a-z][a-z0-9]{1,9}$|/$|^/(?!.*\.md$)", re.IGNORECASE)


class NoteChecks:
    def __init__(self, access: Access) -> None:
        self._access, self._library = access, access.library

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The vault's own notes. One that cannot be read is reported by `readable`."""
        return self._library.tree.read_own_notes(self._library.settings.notes.max_bytes)

    @cached_property
    def _conflicts(self) -> list[Disputed]:
        return list_conflicts(self._access)

    def readable(self) -> Findings:
        for path, skipped, warnings in self._access.open_view().notes.problems():
            if skipped:
                is_a_note = path.lower().endswith(".md") and not os.path.islink(self._library.tree.locate(path))
                fix = self._editor(path) if is_a_note else _fix_for(path, self._library.tree.locate(path))
                yield Finding(WARNING, f"is not searchable as it is now: {skipped}", fix, path, 1)
            for warning in (warning for warning in warnings if STRAY_BYTE in warning):
                yield Finding(WARNING, STRAY_BYTE, self._editor(path), path, int(re.findall(r"\d+", warning)[0]))

    def frontmatter(self) -> Findings:
        """The parser's warnings, which include scopes that it could not read."""
        for path, _, warnings in self._access.open_view().notes.problems():
            advice = ". To leave templates out, list their folder in notes.exclude" if "templat" in path.lower() else ""
            for warning in (warning for warning in warnings if STRAY_BYTE not in warning):
                line, reason = re.fullmatch(r"(?s)(?:line (\d+): )?(.*)", warning).groups("1")  # type: ignore[union-attr]
                yield Finding(WARNING, reason + advice, _edit(path), path, int(line))

    def ids(self) -> Findings:
        first_with_id: dict[str | None, str] = {}
        for note in self._access.open_view().notes.with_ids():
            if (first := first_with_id.setdefault(note.id, note.path)) != note.path:
                message = f"has the same id as {first}; remove this id line"
                yield Finding(WARNING, message, _edit(note.path), note.path, self._line(note.path, "id"))

    def links(self) -> Findings:
        for link in self._access.open_view().links.every_link():
            is_note = link.type != PLAIN_LINK or not _NO_NOTE.search(link.written)
            # Transcripts are on one device, and for a time.
            is_ours = not self._library.tree.is_extra(link.source) and not link.written.startswith(TRANSCRIPTS)
            if not link.target and is_note and is_ours:
                message = f"links to {link.written}, which is not there"
                # People link to notes that they mean to write. A fact's typed link had a target once.
                status = REMARK if link.type == PLAIN_LINK else WARNING
                yield Finding(status, message, _edit(link.source), link.source, link.line)

    def sources(self) -> Findings:
        for fact in self._access.open_view().with_ended.facts.select(FactFilter(is_fact=True)):
            if fact.state == "withdrawn":
                message = "no longer holds, since the line that it came from was corrected or deleted"
                fix = f"vault forget {shlex.quote(fact.path)}, or to keep it: vault confirm {shlex.quote(fact.path)}"
                yield Finding(WARNING, message, fix, fact.path, self._line(fact.path, "derived_from"))

    def supersession(self) -> Findings:
        for conflict in (each for each in self._conflicts if each.kind == "fact"):
            fix = f"vault conflicts resolve {conflict.id} --keep first|second|both"
            message = "is in a dispute, since facts supersede each other; `vault conflicts` shows the sides"
            yield Finding(WARNING, message, fix, conflict.path, conflict.line)

    def names(self) -> Findings:
        spellings: dict[str, dict[str, str]] = defaultdict(dict)
        for path in self.files:
            parts = path.split("/")
            for start in ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
                spellings[same_name(start)].setdefault(start, path)
        for first, *others in (list(group.items()) for group in spellings.values()):
            for name, path in others:
                message = f"{name} and {first[0]} are one name on macOS and Windows"
                yield Finding(WARNING, message, f"vault mv {shlex.quote(path)} NEW_NAME", path, 1)

    def nesting(self) -> Findings:
        folders = {path[:n] for path in self.files for n, character in enumerate(path) if character == "/"}
        for folder in sorted(
            name for name in folders if os.path.exists(os.path.join(self._library.root, name, ".git"))
        ):
            fix = f"git -C {shlex.quote(os.path.join(self._library.root, folder))} push"
            yield Finding(WARNING, f"{folder} is a repository of its own, so sync and backup leave its notes out", fix)

    def markers(self) -> Findings:
        for path, data in self.files.items():
            for match in _MARKERS.finditer(data) if b"<<<<<<<" in data else ():
                number = data.count(b"\n", 0, match.start())
                if number not in read_nodes(split_lines(data.decode("utf-8-sig", "replace"))).fenced_lines():
                    yield Finding(WARNING, "has git conflict markers", _edit(path), path, number + 1)

    def disputes(self) -> Findings:
        for conflict in (each for each in self._conflicts if each.kind != "fact"):
            fix = f"vault conflicts resolve {conflict.id} --keep first|second"
            yield Finding(WARNING, "was changed both ways in a sync", fix, conflict.path, conflict.line)

    def copies(self) -> Iterator[Finding]:
        for path, data in self.files.items():
            if not (mark := _ANOTHER_TOOLS_COPY.search(path)):
                continue
            original = path[: mark.start()] + path[mark.end() :]
            is_same = self.files.get(original) == data
            # "Chapter 2" is only iCloud's copy of "Chapter" if they start alike.
            if mark["icloud"] and self.files.get(original, b"-")[:20] != data[:20]:
                continue
            fix = f"diff {shlex.quote(original)} {shlex.quote(path)}; vault forget {shlex.quote(path)} --yes"
            repair = partial(self._remove_copy, path, original) if is_same and not mark["icloud"] else None
            yield Finding(WARNING, f"is a sync tool's conflict copy of {original}", fix, path, 1, repair)

    def secrets(self) -> Findings:
        for path, data in self.files.items():
            for secret, _ in secrets_in(data):
                message = f"holds a secret ({secret.kind}); move and rotate it, or add <!-- {ALLOW_MARK} -->"
                yield Finding(ERROR, message, "vault credential migrate", path, secret.line)

    def memory_size(self) -> Findings:
        for path in (path for path in self.files if "/" not in path and name_of(path) == "memory"):
            text = self.files[path].decode(errors="replace")
            whole_lines = text.count("\n") + 1 if len(text) <= MEMORY_CHARS else text.count("\n", 0, MEMORY_CHARS)
            last = min(whole_lines, MEMORY_LINES)
            if text.rstrip().count("\n") >= last:
                message = f"agents stop reading here, at {MEMORY_CHARS:,} characters or {MEMORY_LINES} lines"
                yield Finding(WARNING, message, _edit(path), path, last + 1)

    def _remove_copy(self, path: str, original: str) -> None:
        def plan(change: Change) -> None:
            change.describe("doctor", "Remove a conflict copy that equals its original")
            if change.read(path) == change.read(original):
                change.write(path, None)

        self._access.change(plan, dry_run=False)

    def _line(self, path: str, key: str) -> int:
        data = self.files.get(path, b"")
        match = re.search(rb"(?im)^" + key.encode() + rb" *:", data)
        return data.count(b"\n", 0, match.start()) + 1 if match else 1

    def _editor(self, path: str) -> str:
        return f"$EDITOR {shlex.quote(os.path.normpath(self._library.tree.locate(path)))}"


def _fix_for(path: str, place: str) -> str:
    if os.path.islink(place):
        return f"vault config set notes.extra_paths.NAME {shlex.quote(os.path.realpath(place))}"
    if is_other_markdown(path):
        return f"mv {shlex.quote(place)} {shlex.quote(os.path.splitext(place)[0] + '.md')}"
    return f"ls -ld {shlex.quote(place)}"


def _edit(path: str) -> str:
    return f"vault edit {shlex.quote(path)}"
