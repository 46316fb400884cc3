"""Two logs in which a server moves, and verdicts on them."""

OLD, NEW = "memory/2026-01-05.md", "memory/2026-03-02.md"
MOVED = "Moved the staging server from Frankfurt to Dublin; it listens on port 8443 at stage.example.org."


def ref(vault, words):
    return next(hit.ref for hit in vault.search(f'"{words}"', mode="keyword").results if not hit.id)


def first_line(vault):
    return next(iter(vault.review.next().sections[0].lines))


def verdict(vault, text, kind="fact", **more):
    return {"kind": kind, "text": text, "sources": [ref(vault, "Moved the staging")], **more}


def number_of(batch, words):
    """The number of the first line with these words in an answer of `memory_review`."""
    return next(int(n) for section in batch["sections"] for n, text in section["lines"].items() if words in text)


def approve_all(vault):
    return len([vault.proposals.approve(each.id) for each in vault.proposals.list()])
