"""Who is reading."""

import re
from typing import TYPE_CHECKING, NamedTuple

from vault_indexer.errors import UsageError
from vault_indexer.notes.fact import GLOBAL, SHARED
from vault_indexer.notes.projects import GENERAL, Project
from vault_indexer.notes.speakers import OWNER_ONLY

if TYPE_CHECKING:
    from vault_indexer.projects.checkouts import Checkout

_SCOPE = re.compile(r"\w(?:[\w .:@/+%]|-(?!-)){0,399}")
_KINDS_WITH_IDS = ("user", "agent", "session")
_MAX_SCOPE_CHARS = 128
# After a kind, this says that the id is escaped. No id can put it there, so none can pass for another.
ESCAPED = "+:"


def checked_scope(scope: str) -> str:
    """The scope as a note has it. Notes ignore letter case, so an id with capitals or punctuation is escaped."""
    from vault_indexer.secrets.finding import find_secrets

    if find_secrets(scope):
        raise UsageError("that scope looks like a secret; use a plain name")
    kind, _, id = (scope := scope.strip()).partition(":")
    has_id = kind.casefold() in _KINDS_WITH_IDS
    written = f"{kind.casefold()}{_written_id(id)}" if has_id and id.isprintable() else scope.casefold()
    is_too_long = len(scope) > _MAX_SCOPE_CHARS and ESCAPED not in scope
    if not _SCOPE.fullmatch(written) or written.endswith(":") or is_too_long:
        raise UsageError(f"{scope!r} is not a scope; use global, shared, user:ID, agent:ID, session:ID or a plain name")
    return written


def _written_id(id: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        is_plain = found[0].isalnum() and found[0] == found[0].casefold()
        return found[0] if is_plain else "".join(f"%{byte:02x}" for byte in found[0].encode())

    written = re.sub(r"[^a-z0-9_ .:@/+-]|-(?=-)|:\Z", escaped, id)
    return f":{id}" if written == id else f"{ESCAPED}{written}"


class Audience(NamedTuple):
    """A reader, who sees `scopes` and writes to the scope `home`. If `scopes` is None, it is the owner.

    Its writes are filed under the `project` that it works in. A reader that `is_focused` is not given other projects'
    memory unasked. That is for relevance, and hides nothing from a read by id or reference. An agent that
    `is_outside_projects` is given their notes, but not their conversations.
    """

    scopes: frozenset[str] | None = None
    home: str | None = None
    project: Project | None = None
    is_focused: bool = False
    is_outside_projects: bool = False
    checkout: "Checkout | None" = None
    # An agent's relative paths start here.
    folder: str = ""
    # A reader on another machine cannot name a folder of this one.
    is_remote: bool = False

    def narrowed(self, scope: str | None, shared: bool) -> "Audience":
        """This reader with a further limit, which never widens what it sees."""
        if scope is not None and shared:
            raise UsageError("give a scope or ask for what is shared, not both")
        if scope is None and not shared:
            return self
        if (home := SHARED if scope is None else checked_scope(scope)) == OWNER_ONLY:
            raise UsageError("conversations are for their owner alone; leave out the scope")
        scopes = frozenset([home] if shared else [home, GLOBAL])
        scopes = scopes if self.scopes is None else scopes & self.scopes
        return self._replace(scopes=scopes, home=home if self.sees(home) else self.home)

    @property
    def project_mark(self) -> str:
        return self.project.mark if self.project else GENERAL

    @property
    def is_owner(self) -> bool:
        return self.scopes is None

    @property
    def may_be_a_stranger(self) -> bool:
        """True for a shared reader, and for a limited one on another machine."""
        return self.home == SHARED or (self.is_remote and bool(self.home))

    def sees(self, scope: str | None) -> bool:
        return self.scopes is None or (scope or GLOBAL) in self.scopes

    def owns(self, scope: str | None) -> bool:
        """A reader that is limited to a scope reads what is global, and must not change that for everybody else."""
        return self.sees(scope) and self.home in (None, scope or GLOBAL)
