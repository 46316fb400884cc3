"""A note as HTML. Nothing in it can run, or make the browser load anything."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from vault_indexer.notes.inline import WIKILINK, local_target, without_bookkeeping
from vault_indexer.notes.scopes import scopes_in

_BLOCKS = ("paragraph_open", "heading_open", "list_item_open", "tr_open", "fence", "code_block")
_WEB = re.compile(r"(?i)https?://|mailto:")

# The address of the note that a link, as it is written, leads to.
Address = Callable[[str], str | None]


def render_lines(lines: Sequence[str], first: int, marked: range, address: Address) -> Markup:
    """`first` is the number of the first line. The blocks on the `marked` lines stand out, and the first is #hit."""
    text = "\n".join(without_bookkeeping(line) + "".join(f" `scope: {s}`" for s in scopes_in(line)) for line in lines)
    env, is_first = {"address": address}, True
    tokens = _parser().parse(text, env)
    for token in (each for each in tokens if each.type in _BLOCKS and each.map and not each.hidden):
        start, stop = (first + n for n in token.map or ())
        # An item holds its children, and stands out only if the hit starts with it.
        if start in marked or (marked and start < marked[0] < stop and token.type != "list_item_open"):
            token.attrs |= {"class": "hit"} | ({"id": "hit"} if is_first else {})
            is_first = False
    return Markup(_parser().renderer.render(tokens, _parser().options, env))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"html": False}).disable("reference")  # Or it would hide lines that agents get.
    parser.inline.ruler.before("link", "wikilink", _read_wikilink)
    for name, rule in (("wikilink", _wikilink), ("link_open", _link), ("image", _image)):
        parser.add_render_rule(name, rule)
    return parser


def _read_wikilink(state: StateInline, silent: bool) -> bool:
    is_embed = state.src.startswith("![[", state.pos)
    if not (match := WIKILINK.match(state.src, state.pos + is_embed, state.posMax)):
        return False
    if not silent:
        token = state.push("wikilink", "", 0)
        token.info, token.content = match["target"].strip(), match["label"] or match[0][2:-2]
    state.pos = match.end()
    return True


def _wikilink(_: Any, tokens: Sequence[Token], at: int, __: Any, env: Mapping[str, Address]) -> str:
    return str(_opening(env["address"](tokens[at].info)) + tokens[at].content + Markup("</a>"))


def _link(_: Any, tokens: Sequence[Token], at: int, __: Any, env: Mapping[str, Address]) -> str:
    written = str(tokens[at].attrs["href"])
    if _WEB.match(written):
        return str(Markup('<a href="{0}" title="{0}" rel="noreferrer" target="_blank">').format(written))
    return str(_opening(env["address"](local_target(written))))


def _image(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    return f'<span class="missing">[image: {escape(tokens[at].content or tokens[at].attrs["src"])}]</span>'


def _opening(address: str | None) -> Markup:
    return Markup('<a href="{}">').format(address) if address else Markup('<a class="missing">')
