"""Merges what a person typed with what was written to the note meanwhile, as a sync merges two devices' edits."""

from typing import NamedTuple

from vault_indexer.notes.disputes import Dispute, find_disputes
from vault_indexer.notes.document import Document
from vault_indexer.sync.body import IsForgotten
from vault_indexer.sync.merge import merge_file
from vault_indexer.sync.settling import BOTH, CHOICES, settle

MINE, THEIRS = "mine", "theirs"


class Clash(NamedTuple):
    mine: str
    theirs: str
    is_field: bool = False


def merge_edit(
    path: str, base: str, mine: str, theirs: str, keep: str = MINE, is_forgotten: IsForgotten = lambda text: False
) -> tuple[str, list[Clash]]:
    """The merged text, and the places that both sides changed, which `keep` has settled. Lines end in a line feed.

    A key of the frontmatter has room for one value, so keeping both leaves its dispute in the note, as a sync does.
    """
    merged = merge_file(path, base.encode(), mine.encode(), theirs.encode(), is_forgotten=is_forgotten)
    if merged is None:
        return {MINE: mine, THEIRS: theirs}.get(keep, f"{theirs}\n{mine}"), [Clash(mine, theirs)]
    seen = {dispute.id for text in (mine, theirs) for dispute in find_disputes(text.split("\n"))}
    own_lines, their_lines = set(mine.split("\n")), set(theirs.split("\n"))

    def own_share(option: str) -> int:
        return sum((line in own_lines) - (line in their_lines) for line in option.split("\n"))

    def new_disputes() -> list[Dispute]:
        disputes = find_disputes([line.rstrip("\n") for line in document.lines])
        return [each for each in disputes if each.id not in seen]

    document, clashes = Document.load(merged), list[Clash]()
    while disputes := new_disputes():
        # Settled from the end, so that the other disputes keep their lines. Settling a field shifts every line.
        for dispute in [each for each in reversed(disputes) if not each.is_field] or disputes[-1:]:
            own = int(own_share(dispute.options[1]) > own_share(dispute.options[0]))
            clashes.append(Clash(dispute.options[own], dispute.options[1 - own], dispute.is_field))
            if keep == BOTH and dispute.is_field:
                seen.add(dispute.id)
            else:
                settle(document, dispute, BOTH if keep == BOTH else CHOICES[1 - own if keep == THEIRS else own])
    return "".join(document.lines), clashes[::-1]
