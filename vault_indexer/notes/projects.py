"""Projects as they are written in a note: `acme/shop@1a2b3c4d5e6f` is a *mark*, which is a name and an id.

Format 2 wrote ids of eight digits, which were the start of a repository's first commit.
"""

import re
from typing import NamedTuple

from vault_indexer.notes.inline import blank_code
from vault_indexer.notes.text import digest

GENERAL = ""
# In a comment, this makes a line general although its heading or its note is a project's.
NO_PROJECT = "none"
ID_CHARS, EARLIER_ID_CHARS = 12, 8
_COMMENT = re.compile(r"(?<![ \t])[ \t]*+<!-- *+project *+: *+([^<>|\n]{1,300}?) *-->", re.IGNORECASE)
_WITH_ID = re.compile(rf"([^<>|\n]{{1,200}})@([0-9a-f]{{{ID_CHARS}}}|[0-9a-f]{{{EARLIER_ID_CHARS}}})")


class Project(NamedTuple):
    """A project has one or more `ids`, of which the first is written into notes.

    A `name` with a slash comes from a git remote. A reader in this project is also given the memory of the
    `neighbours`.
    """

    name: str
    ids: tuple[str, ...] = ()
    neighbours: tuple["Project", ...] = ()

    @classmethod
    def of_mark(cls, mark: str) -> "Project":
        parts = _WITH_ID.fullmatch(mark)
        return cls(parts[1], (parts[2],)) if parts else cls(mark)

    @property
    def mark(self) -> str:
        return "@".join([self.name, *self.ids[:1]])

    @property
    def key(self) -> str:
        """The project's first id, or else its name. The id stays the same when a clone has another folder name."""
        return self.ids[0] if self.ids else self.name

    @property
    def is_of_format_2(self) -> bool:
        return bool(self.ids) and len(self.key) == EARLIER_ID_CHARS

    def owns(self, mark: str) -> bool:
        other = Project.of_mark(mark)
        if other.ids:
            # In format 2, the remote's name was all that a shallow clone had in common with a full one.
            return other.key in self.ids or (other.is_of_format_2 and "/" in self.name and other.name == self.name)
        # A person types `shop`, and OpenClaw writes `github.com/acme/shop`.
        return self.is_called(mark) or ("/" in self.name and mark.endswith(f"/{self.name}"))

    def reads(self, mark: str) -> bool:
        return any(each.owns(mark) for each in (self, *self.neighbours))

    def is_called(self, name: str) -> bool:
        return f"/{self.name}".endswith(f"/{name}")


def id_for(text: str) -> str:
    return digest(text.encode(errors="replace"))[:ID_CHARS]


def project_in(text: str) -> str | None:
    """The project that a comment in `text` names."""
    comment = _COMMENT.search(blank_code(text)) if "<!--" in text else None
    return comment and (GENERAL if comment[1].casefold() == NO_PROJECT else comment[1].casefold())


def project_in_field(value: str | None) -> str:
    """The mark in a note's `project:` key. Users have such keys of their own, so only a value with an id counts."""
    mark = (value or "").strip().casefold()
    return mark if _WITH_ID.fullmatch(mark) else GENERAL


def project_comment(mark: str) -> str:
    """The comment that files a line under a project, with a space before it. It is empty for no project."""
    return f" <!-- project: {mark} -->" if mark else ""


def without_project(text: str) -> str:
    spans = [comment.span() for comment in _COMMENT.finditer(text)] if "<!--" in text else []
    prose = blank_code(text) if spans else text
    for start, stop in reversed(spans):
        text = text[:start] + text[stop:] if prose[stop - 1] == ">" else text
    return text


def with_project(line: str, mark: str) -> str:
    """An entry's first line with this project's comment, or none. A row's last `|` and a `^block-id` stay last."""
    words = without_project(line).rstrip("\r\n")
    ending = line[len(line.rstrip("\r\n")) :]
    last = re.search(r" \^[\w-]+$" if not words.lstrip(" >").startswith("|") else r" ?\| ?$", words)
    end = last.start() if last else len(words.rstrip())
    return words[:end] + project_comment(mark) + words[end:] + ending


def filing_of(scope: str, project: str | None) -> str:
    """A key that is equal for two texts only if they have the same scope and the same project."""
    return f"{scope}\n{Project.of_mark(project).key}" if project else scope
