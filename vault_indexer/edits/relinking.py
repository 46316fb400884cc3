"""Rewrites the links and citations that a moved note, or a reworded heading, would otherwise break."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from functools import cache, partial

from vault_indexer.errors import NotFound
from vault_indexer.notes.diffing import opcodes
from vault_indexer.notes.document import Document, Splice
from vault_indexer.notes.fact import GLOBAL, LINK_TYPES, PLAIN_LINK, SHARED
from vault_indexer.notes.inline import meaning_of, without_link_targets
from vault_indexer.notes.links import (
    name_of,
    resolve,
    rewrite_anchors,
    rewrite_bare_targets,
    rewrite_links,
    target_in_field,
)
from vault_indexer.notes.model import Entry
from vault_indexer.notes.references import Target, citation_of
from vault_indexer.view.copies import copied_lines
from vault_indexer.view.links import Graph
from vault_indexer.view.naming import heading_named, heading_words, headings_of, locate
from vault_indexer.view.pages import Page
from vault_indexer.write.catch_up import replace_citations
from vault_indexer.write.change import Change


def repoint_links(change: Change, moves: Mapping[str, str]) -> None:
    view, tree = change.view, change.view.library.tree
    relinking = view.at_once(lambda: _Relinking(view.links, moves))
    sources = [each for each in relinking.sources if not tree.is_extra(each) and change.exists(each)]
    rewritten = [source for source in sources if relinking.mend_body(change, source)]
    mend_citations(change, {path: moves.get(path, path) for path in (*moves, *rewritten)})
    for source in sources:
        relinking.mend_header(change, source)


def follow_heading(change: Change, page: Page, heading: Entry) -> None:
    """Has the links to a heading follow it, once the change has reworded that heading."""
    view, path = change.view, page.note.path
    # The new words of a private heading must not reach the readers of the notes that link to it.
    is_open = change.view.audience.is_owner and (heading.scope or page.note.scope or GLOBAL) in (GLOBAL, SHARED)
    if not is_open or heading not in headings_of(page):
        return
    entries = change.document(path).note.entries
    words = next(heading_words(entry.text) for entry in entries if entry.start_line == heading.start_line)

    def new_anchor(source: str, target: str, anchor: str) -> str | None:
        if (view.links.resolve(PLAIN_LINK, target, source) if target else source) != path:
            return None
        *outer, _ = names = anchor.split("#")
        if heading_named(page, [anchor]) == heading:
            return words
        return "#".join([*outer, words]) if heading_named(page, names) == heading else None

    sources = {path, *(link.source for link in view.links.incoming(path))}
    rewritten = [
        source
        for source in sorted(sources)
        if not change.view.library.tree.is_extra(source)
        and _rewrite_prose(change, source, partial(rewrite_anchors, new_anchor=partial(new_anchor, source)))
    ]
    mend_citations(change, {source: source for source in rewritten})


def follow_lines(change: Change, page: Page, gone: Container[int], new: str) -> None:
    """Mends the links in and to the lines, counted from 0, that have gone from the page into the note `new`.

    The citations of those two notes are left to the caller.
    """
    view, path = change.view, page.note.path

    def named(name: str) -> list[str]:
        return [*view.links.named(name), *([new] if name == name_of(new) else [])]

    def has_gone(anchor: str) -> bool:
        with suppress(NotFound):
            return (locate(view, f"[[{path}#{anchor}]]")[1].first or 0) - 1 in gone
        return False

    def rewritten(source: str, home: str, line: str) -> str:
        """For a line that was written in `source`, and is now in `home`."""

        def repoint(written: str, anchor: str) -> str | None:
            before = resolve(written, source, view.links.named) if written else source
            meant = new if before == path and anchor and has_gone(anchor) else before
            was_exact = _beside(source, written) == before and _beside(home, written) != meant
            return meant if was_exact or (resolve(written, home, named) if written else home) != meant else None

        def repoint_file(written: str) -> str | None:
            # A bare name that is not beside the note is one of Obsidian's, which it finds anywhere.
            is_path = "/" in written or os.path.lexists(os.path.join(change.root, _beside(source, written)))
            is_relative = is_path and not written.startswith(("/", "~")) and not resolve(written, source, named)
            return _beside(source, written) if is_relative and home != source else None

        rewrite = partial(rewrite_links, source=home, repoint=repoint, named=named, repoint_file=repoint_file)
        return rewrite_bare_targets(rewrite(line), rewrite)

    def in_field(source: str, _key: str, item: str) -> str:
        return rewritten(source, source, item)

    _rewrite_prose(change, new, partial(rewritten, path, new))
    _rewrite_prose(change, path, partial(rewritten, path, path))
    linking = sorted({link.source for link in view.links.incoming(path)} - {path})
    others = [each for each in linking if not view.library.tree.is_extra(each) and change.exists(each)]
    mend_citations(
        change, {each: each for each in others if _rewrite_prose(change, each, partial(rewritten, each, each))}
    )
    for other in others:
        _rewrite_header(change, other, partial(in_field, other))


def _rewrite_header(change: Change, source: str, rewrite: Callable[[str, str], str]) -> None:
    """Passes each key of the frontmatter through `rewrite`, with each of its items."""
    document = change.document(source)
    header = document.header
    for key, value in header.values.items():
        items = [rewrite(key, item) for item in header.items(key)]
        if items != header.items(key):
            document.set_fields({key: items[0] if isinstance(value, str) else items})
    change.write(source, document.dump())


def _rewrite_prose(change: Change, source: str, rewrite: Callable[[str], str]) -> bool:
    """Passes each line through `rewrite`, but for frontmatter, code and our copies. Says whether any line changed."""
    document = change.document(source)
    code = {number for part in document.tree.parts if part.kind == "code" for number in part.lines}
    skipped = code.union(range(document.header.stop), copied_lines(source, document.lines))
    prose = ((number, line) for number, line in enumerate(document.lines) if number not in skipped)
    splices = [Splice(number, number + 1, [new]) for number, line in prose if (new := rewrite(line)) != line]
    document.edit(splices)
    change.write(source, document.dump())
    return bool(splices)


def mend_citations(change: Change, new_paths: Mapping[str, str]) -> None:
    """Has citations stay with their lines where the change moves a note, rewrites a link, or rewords an owner."""
    successors = cache(partial(_successors, change))
    for citation in change.view.lineage.citing(list(new_paths)):
        source, fact = citation.source, citation.fact_path
        if not source or not source.text or change.view.library.tree.is_extra(fact) or not change.exists(fact):
            continue
        same_words = (
            each
            for each in successors(source.path).get(source.start_line, ())
            if any(words(each.text) == words(source.text) for words in (without_link_targets, meaning_of))
        )
        new = citation_of(new_paths[source.path], next(same_words, source))
        if _but_for_lines(new) != _but_for_lines(citation_of(source.path, source)):
            replace_citations(document := change.document(fact), {citation.written: new})
            change.write(fact, document.dump())


def _successors(change: Change, path: str) -> dict[int, list[Entry]]:
    """The entries and parts of a note as the change leaves it, by the line at which each started before."""
    document, found = change.document(path), defaultdict(list)
    before = Document.load(change.original(path) or b"", keep_stray_bytes=True)
    origins = {
        new + 1: old + 1
        for _, first, last, start, stop in opcodes(before.bare_lines, document.bare_lines)
        for old, new in zip(range(first, last), range(start, stop), strict=False)
    }
    for entry in (each for whole in document.note.entries for each in (whole, *whole.split())):
        found[origins.get(entry.start_line, 0)].append(entry)
    return found


def _but_for_lines(citation: str) -> Target:
    return Target.parse(citation)._replace(first=None, last=None)


class _Relinking:
    def __init__(self, graph: Graph, moves: Mapping[str, str]) -> None:
        self._moves = moves
        self._arrivals = defaultdict(list)
        for new in moves.values():
            self._arrivals[name_of(new)].append(new)
        names = {*map(name_of, moves), *self._arrivals}
        links = graph.mentioning(*names) + [link for old in moves for link in graph.outgoing(old)]
        self.sources = sorted({link.source for link in links})
        self._before = {name: graph.named(name) for name in names | {name_of(link.written) for link in links}}

    def _named_before(self, name: str) -> list[str]:
        return self._before.get(name, [])

    def _named_after(self, name: str) -> list[str]:
        return [path for path in self._named_before(name) if path not in self._moves] + self._arrivals[name]

    def _repoint(self, source: str, written: str) -> str | None:
        moved_to = self._moves.get(source, source)
        before = resolve(written, source, self._named_before)
        meant = before and self._moves.get(before, before)
        # Other programs follow a markdown link's path to the letter.
        was_exact = _beside(source, written) == before and _beside(moved_to, written) != meant
        return meant if meant and (was_exact or resolve(written, moved_to, self._named_after) != meant) else None

    def _rewritten(self, root: str, source: str, text: str) -> str:
        moved_to = self._moves.get(source, source)

        def repoint_attachment(written: str) -> str | None:
            """Pictures and other files are not in the catalog, but the note that moves must still find them."""
            path = _beside(source, written)
            is_attachment = not path.lower().endswith(".md") and os.path.isfile(os.path.join(root, path))
            has_left = posixpath.dirname(source) != posixpath.dirname(moved_to)
            return path if has_left and is_attachment and not written.startswith("/") else None

        return rewrite_links(
            text, moved_to, lambda written, _: self._repoint(source, written), self._named_after, repoint_attachment
        )

    def mend_body(self, change: Change, source: str) -> bool:
        return _rewrite_prose(change, source, partial(self._rewritten, change.root, source))

    def mend_header(self, change: Change, source: str) -> None:
        def in_field(key: str, item: str) -> str:
            written = target_in_field(item)
            if key in LINK_TYPES and not item.startswith("[[") and (path := self._repoint(source, written)):
                return path + item[len(written) :]
            return self._rewritten(change.root, source, item)

        _rewrite_header(change, source, in_field)


def _beside(note: str, written: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(note), written))
