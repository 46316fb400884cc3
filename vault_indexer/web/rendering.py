"""A note as HTML. Nothing in it can run, or make the browser load anything from outside the vault."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from urllib.parse import unquote

from flask import url_for
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from vault_indexer.edits.notebook import Referenced
from vault_indexer.errors import VaultError
from vault_indexer.notes.header import read_header
from vault_indexer.notes.inline import bookkeeping_spans, local_target, with_plain_markers, without_bookkeeping
from vault_indexer.notes.noise import noise_in
from vault_indexer.notes.scopes import scopes_in
from vault_indexer.notes.speakers import without_speaker
from vault_indexer.notes.tree import Tree
from vault_indexer.notes.unseen import seen_lines, veiled_lines
from vault_indexer.search.results import Result
from vault_indexer.vault import Vault
from vault_indexer.view.entries import Quote
from vault_indexer.web.attachments import Attachments, is_picture
from vault_indexer.web.syntax import PIPE, new_parser, with_links_kept_whole

_BLOCKS = ("paragraph_open", "heading_open", "list_item_open", "tr_open", "fence", "code_block")
_WEB = re.compile(r"(?i)https?://|mailto:")
_SIZE = re.compile(r"(?:^|\|)\s*(\d{1,4})(?:x\d{1,4})?$")
_BLOCK_MARKS = re.compile(r"(?m)^(?:> ?)+(?:\[![^\]\n]*\][+-]?\s*)?|\A#{1,6} ")
_FENCE = re.compile(r"(?m)^[ \t]*(?:`{3,}[^`\n]*|~{3,}.*)$")
_SUB_ITEM = re.compile(r"(?m)^[ \t]+[-*+] ")
_EMBED_DEPTH, _EMBEDDED_LINES = 2, 200
# Each embed reads its whole note. Past so much on one page, embeds are links.
_EMBEDDED_CHARS, _LEAST_CHARS = 200_000, 2000
_MATCH_START, _MATCH_END = "\ue001", "\ue002"


@dataclass
class Rendering:
    """Renders the note at `path`. `embedded` has the size of each embed on the whole page, nested ones too."""

    vault: Vault
    path: str
    attachments: Attachments
    find_link: Callable[[str, str], str | None]
    depth: int = 0
    embedded: list[int] = field(default_factory=list)

    def body(self, lines: Sequence[str], shown: range, marked: range = range(0)) -> Markup:
        """The blocks on the `shown` lines, counted from 1. Those on `marked` lines stand out, and the first is #hit."""
        return _blocks(_readable(lines), {"note": self}, shown, marked)

    def inline(self, text: str) -> Markup:
        return Markup(_parser().renderInline(text, {"note": self}))

    def link(self, target: str) -> Markup:
        """The opening tag of a link to `NOTE`, `NOTE#Heading` or `#^block`."""
        if _WEB.match(target):
            return Markup('<a href="{0}" title="{0}" rel="noreferrer" target="_blank">').format(target)
        path, anchor = self._place_of(target)
        if not path and (file := self.attachments.find(target.partition("#")[0], self.path)):
            return Markup('<a href="{}">').format(url_for("attachments.download", path=file))
        address = path and url_for("pages.note", path=path, at=anchor or None, _anchor="hit" if anchor else None)
        return Markup('<a href="{}">').format(address) if address else Markup('<a class="missing">')

    def embed(self, target: str, label: str) -> Markup:
        """A picture or a part of a note. Anything else, and whatever is on the web, is only named."""
        size, name = _SIZE.search(label), target.partition("#")[0]
        label = label[: size.start()] if size else label
        if is_picture(name) and (picture := self.attachments.find(name, self.path)):
            width = Markup(' width="{}"').format(size[1]) if size else ""
            icon = Markup(' class="icon"') if target.endswith("#icon") else ""
            address = url_for("attachments.download", path=picture)
            return Markup('<img src="{}" alt="{}"{}{}>').format(address, label, width, icon)
        title = self.link(target) + (label or _label(target)) + Markup("</a>")
        path, anchor = self._place_of(target)
        if path and self.depth < _EMBED_DEPTH and sum(self.embedded) < _EMBEDDED_CHARS:
            with suppress(VaultError):
                part = self._part_of(path, anchor)
                return Markup('<div class="embed"><p class="small">{}</p>{}</div>').format(title, part)
        return title

    def _part_of(self, path: str, anchor: str) -> Markup:
        whole = self.vault.get(path, as_written=True)
        self.embedded.append(max(len(whole.text), _LEAST_CHARS))
        part = self.vault.get(f"{path}#{anchor}") if anchor else whole
        shown = range(part.start_line, min(part.end_line + 1, part.start_line + _EMBEDDED_LINES))
        return replace(self, path=path, depth=self.depth + 1).body(whole.text.split("\n")[: shown.stop - 1], shown)

    def _place_of(self, target: str) -> tuple[str | None, str]:
        name, _, anchor = target.partition("#")
        return self.find_link(name.strip(), self.path) if name.strip() else self.path, anchor


def render_hit(hit: Result) -> Markup:
    """A hit's words with the matches marked, and without our comments, in which a word may have matched too."""
    text, hidden = re.sub(f"[{_MATCH_START}{_MATCH_END}]", " ", hit.text), bookkeeping_spans(hit.text)
    for start, stop in reversed(hit.matches):
        if not any(first <= start < last for first, last in hidden):
            text = f"{text[:start]}{_MATCH_START}{text[start:stop]}{_MATCH_END}{text[stop:]}"
    return _words(text, hit.table_header)


def render_entry(entry: Quote | Referenced, chars: int = sys.maxsize) -> Markup:
    """An entry's words without its speaker, cut to about so many characters."""
    text = without_speaker(entry.text) if entry.speaker else entry.text
    text = without_bookkeeping(re.sub(f"[{_MATCH_START}{_MATCH_END}]", " ", text))
    return _words(text if len(text) <= chars else f"{text[:chars].rstrip()}…", entry.table_header)


def _words(text: str, table_header: str | None) -> Markup:
    """One entry on its own, without the marks that only make sense among its note's blocks."""
    text = with_links_kept_whole(_BLOCK_MARKS.sub("", without_bookkeeping(text).strip()).removeprefix("- "))
    if table_header:
        names, cells = (row.strip(" \t>").strip("|").split("|") for row in (table_header, text))
        pairs = zip(names + [""] * len(cells), map(str.strip, cells), strict=False)
        text = " · ".join(f"{name.strip()}: {cell}".removeprefix(": ") for name, cell in pairs if cell)
    # Every second piece lies between two fences.
    pieces = [each.strip("\n") for each in _FENCE.split(text)]
    html = "".join(
        str(Markup('<code class="block">{}</code>').format(piece)) if number % 2 else _inline(piece)
        for number, piece in enumerate(pieces)
    )
    return Markup(html.replace(PIPE, "|").replace(_MATCH_START, "<mark>").replace(_MATCH_END, "</mark>"))


def _inline(text: str) -> str:
    lines = _parser().renderInline(_SUB_ITEM.sub("• ", text), {})
    return str(lines).replace("<br>\n", "\n")


def render_text(text: str) -> Markup:
    """Markdown that is no note, such as a hand-over. Its links and embeds are only named."""
    return _blocks(with_links_kept_whole(text), {}, range(1, sys.maxsize), range(0))


def _blocks(text: str, env: dict[str, Any], shown: range, marked: range) -> Markup:
    tokens = list(_within(_parser().parse(text, env), shown))
    _mark(tokens, marked)
    for token in (each for each in tokens if "style" in each.attrs):  # The page's policy allows no inline style.
        token.attrs = {"class": str(token.attrs["style"]).partition(":")[2]}
    return Markup(_parser().renderer.render(tokens, _parser().options, env).replace(PIPE, "|"))


def _readable(lines: Sequence[str]) -> str:
    """The note with its frontmatter and comments blanked, so that the other lines keep their numbers."""
    header = read_header(lines)
    tree = Tree(lines, header.stop)
    hidden = noise_in(tree, header.stop) | set(range(header.stop))
    pairs = zip(seen_lines(lines, veiled_lines(lines, tree.root)), lines, strict=True)
    shown = (without_bookkeeping(seen) + "".join(f" `scope: {s}`" for s in scopes_in(line)) for seen, line in pairs)
    text = "\n".join("" if number in hidden else line for number, line in enumerate(shown))
    return with_links_kept_whole(with_plain_markers(text))


def _within(tokens: Sequence[Token], shown: range) -> Iterator[Token]:
    """The whole note is parsed, so that a part of a long table keeps its head, and a part of a code block is code."""
    depth_skipped, is_head = 0, False
    for token in tokens:
        is_head = token.nesting > 0 if token.tag == "thead" else is_head
        first, last = (token.map[0] + 1, token.map[1]) if token.map and not is_head else (shown.start, shown.start)
        if depth_skipped or last < shown.start or first >= shown.stop:
            depth_skipped += token.nesting
            continue
        if token.tag == "code":
            first += token.type == "fence"
            token.content = "".join(token.content.splitlines(True)[max(shown.start - first, 0) : shown.stop - first])
            token.meta["first"] = max(first, shown.start)
        yield token


def _mark(tokens: Sequence[Token], marked: range) -> None:
    is_first = True
    for token in (each for each in tokens if marked and each.map):
        first, last = (token.map[0] + 1, token.map[1]) if token.map else (0, 0)
        if token.tag == "details" and first <= marked[-1] and marked[0] <= last:
            token.attrs["open"] = ""
        # An item holds its children, and stands out only if the hit starts with it.
        is_hit = first in marked or (first < marked[0] <= last and token.type != "list_item_open")
        if is_hit and token.type in _BLOCKS and not token.hidden:
            token.attrJoin("class", "hit")
            token.attrs |= {"id": "hit"} if is_first else {}
            token.meta["marked"], is_first = marked, False


def _label(target: str) -> str:
    return " › ".join(filter(None, target.split("#")))


def _code(token: Token, _: Rendering | None) -> Markup:
    """Only the hit's own lines stand out, since the block may be very long."""
    marked, first, lines = token.meta.get("marked"), token.meta["first"], token.content.splitlines(True)
    if not marked:
        return Markup("<pre><code>{}</code></pre>").format(token.content)
    start, stop = max(marked.start - first, 0), max(marked.stop - first, 0)
    name = Markup(' id="hit"') if "id" in token.attrs else ""
    parts = map("".join, (lines[:start], lines[start:stop], lines[stop:]))
    return Markup('<pre><code>{1}<span class="hit"{0}>{2}</span>{3}</code></pre>').format(name, *parts)


def _destination(written: object) -> str:
    """A markdown link's destination, as a wikilink would have it."""
    text = str(written)
    if _WEB.match(text):
        return text
    name, mark, anchor = text.partition("#")
    return (local_target(name) or name) + mark + unquote(anchor)


def _wikilink(token: Token, note: Rendering | None) -> Markup:
    label = token.content or _label(token.info)
    return note.link(token.info) + label + Markup("</a>") if note else Markup.escape(label)


def _picture(token: Token, note: Rendering | None) -> Markup:
    return note.embed(_destination(token.attrs["src"]), token.content) if note else Markup.escape(token.content)


# Without a note, as for a hit, links are shown as their labels, and lead nowhere.
_RULES: dict[str, Callable[[Token, Rendering | None], Markup]] = {
    "wikilink": _wikilink,
    "embed": lambda token, note: note.embed(token.info, token.content) if note else _wikilink(token, None),
    "image": _picture,
    "link_open": lambda token, note: note.link(_destination(token.attrs["href"])) if note else Markup(),
    "link_close": lambda _, note: Markup("</a>" if note else ""),
    "fence": _code,
    "code_block": _code,
    "footnote_reference_open": lambda token, _: Markup('<div class="footnote" id="fn-{0}"><sup>{0}</sup>').format(
        token.meta["label"]
    ),
    "footnote_reference_close": lambda *_: Markup("</div>"),
}


def _footnote(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: dict[str, Any]) -> str:
    """A footnote stays where it is written, and so does `^[one within a line]`."""
    if (label := tokens[at].meta.get("label")) is None:
        words = renderer.renderInline(env["footnotes"]["list"][tokens[at].meta["id"]]["tokens"], options, env)
        return f'<span class="dim small"> ({words})</span>'
    link = '<sup><a href="#fn-{0}">{0}</a></sup>' if "note" in env else "<sup>{0}</sup>"
    return str(Markup(link).format(label))


@cache
def _parser() -> MarkdownIt:
    def rule_for(render: Callable[[Token, Rendering | None], Markup]) -> Callable[..., str]:
        return lambda _, tokens, at, __, env: str(render(tokens[at], env.get("note")))

    parser = new_parser()
    for name, render in _RULES.items():
        parser.add_render_rule(name, rule_for(render))
    parser.add_render_rule("footnote_ref", _footnote)
    return parser
