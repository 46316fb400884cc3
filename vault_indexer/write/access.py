"""What every command works through: one vault, seen by one audience, written in one name."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import TypeVar

from vault_indexer.errors import Refused, UsageError, VaultError
from vault_indexer.index.library import Library
from vault_indexer.notes.fact import GLOBAL
from vault_indexer.notes.noise import CUT_PICTURE
from vault_indexer.view.audience import Audience, checked_scope
from vault_indexer.view.view import View
from vault_indexer.write.catch_up import catch_up, follow_change, has_copies
from vault_indexer.write.change import Change, Saved
from vault_indexer.write.files import Files
from vault_indexer.write.ignored import rules_needed
from vault_indexer.write.inputs import can_be_checked_out
from vault_indexer.write.migration import bring_up_to_date
from vault_indexer.write.setup import record_layout
from vault_indexer.write.writer import Writer

T = TypeVar("T")

_SLOW_EDITS = 200


@dataclass(frozen=True)
class Access:
    library: Library
    audience: Audience
    writer: Writer = field(repr=False)

    def open_view(self, today: date | None = None) -> View:
        """A new View, for one request. A plan reads through the one that its Change brings."""
        return View.open(self.library, self.audience, today)

    def as_owner(self) -> "Access":
        if not self.audience.is_owner:
            raise Refused("that acts on every scope, so only the owner may; leave out --scope and --shared")
        return self

    def scope_to_write(self, scope: str | None, inherited: str | None = None) -> str:
        scope = checked_scope(scope) if scope else self.audience.home or inherited or GLOBAL
        if not self.audience.owns(scope):
            raise Refused(f"the scope {scope} is not open to this reader; leave the scope out")
        return scope

    def change(
        self,
        plan: Callable[[Change], T],
        dry_run: bool,
        allow_secret: bool = False,
        catch_up_first: bool = True,
        last: Callable[[Change, T], T] | None = None,
    ) -> tuple[T, Saved]:
        """Plans a change on one View, adds what follows for derived facts and copies, and saves it all.

        With `catch_up_first`, facts and copies that earlier edits left out of date are mended first, in a commit of
        their own. `last` may add to the change and to its outcome, once all that follows in the notes is known.
        """
        is_caught_up = False
        # The View that found nothing to mend is still fresh, and spares the plan a second refresh.
        unspent: list[View] = []

        def first(change: Change) -> None:
            nonlocal is_caught_up
            view = self.open_view()
            catch_up(view.seen_by(Audience()), change)
            bring_up_to_date(change)
            is_caught_up = True
            unspent.extend([] if change.edits else [view])

        def complete(change: Change) -> T:
            change.view = unspent.pop() if unspent else self.open_view()
            outcome = plan(change)
            if change.undoes or not change.restores:
                follow_change(change.view, change, is_caught_up)
            outcome = last(change, outcome) if last else outcome
            change.ignore_rules = rules_needed(change.view, change)
            self._check(change)
            return outcome

        ahead = first if catch_up_first else bring_up_to_date
        return self.writer.apply(complete, dry_run, allow_secret, None if dry_run else ahead)

    def catch_up(self) -> None:
        """Mends the facts and copies that are out of date. A failure is ignored, since reads follow lineage anyway."""
        with suppress(VaultError):
            self.change(lambda _: None, dry_run=False)

    def catch_up_copies(self) -> None:
        """Mends copies after a sync, whose merge may have brought a copy together with a change to the copied fact."""
        if has_copies(Files(self.library.root)):
            self.catch_up()

    def _check(self, change: Change) -> None:
        edits, limit = change.edits, self.library.settings.notes.max_bytes
        if len(edits) >= _SLOW_EDITS:
            change.progress = self.library.progress
        for path, before, after in edits if not change.undoes else ():
            if before is None and not change.restores:
                _require_portable(change, path)
            if len(after or b"") > max(limit, len(before or b"")):
                raise Refused(f"{path} would be over the limit of {limit:,} bytes; split it, or raise notes.max_bytes")
            if (
                after
                and before
                and after.count(cut := CUT_PICTURE.encode()) > before.count(cut)
                and b";base64," in before
            ):
                raise Refused(f"{path} has a picture, whose data the new text lacks; edit the note")
        if edits and not change.restores and self.library.settings.notes.layout == "auto":
            record_layout(change)


def _require_portable(change: Change, path: str) -> None:
    """Refuses a new name that Windows cannot hold, since it stops every checkout there. Existing names are allowed."""
    known = {name for old, new in change.moves.items() if new == path for name in old.split("/")}
    names = path.split("/")
    for depth, name in enumerate(names, 1):
        is_new = name not in known and not os.path.lexists(os.path.join(change.root, *names[:depth]))
        if is_new and not can_be_checked_out(name):
            raise UsageError(
                f'{name!r} cannot be checked out on Windows; leave out < > : " \\ | ? *, a last dot, and names like CON'
            )
