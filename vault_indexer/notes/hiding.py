"""Which HTML tags hide what they enclose, and which characters have no shape."""

import html
import re

# A quoted value may hold `<`. Matching stays linear: attempts that overlap are in different kinds of quotes, so at most
# three of them read any character.
TAG = re.compile(r"""<(?P<closes>/)?(?P<name>[A-Za-z][\w:-]*+)(?P<attributes>[\s/](?:[^<>"']|"[^"]*+"|'[^']*+')*+)?>""")
NEVER_SHOWN = frozenset(("script", "style", "template", "noscript"))
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|\S*+))?""")
_ZERO = r"(?:0++\.?0*+|\.0++)[a-z%]*+"
_HIDING_STYLE = re.compile(
    rf";(?:display:none|(?:content-)?visibility:(?:hidden|collapse)|color:transparent|(?:opacity|font-size):{_ZERO}"
    rf"|transform:scale\({_ZERO}\)|(?:left|right|top|text-indent):-\d{{4,}}+[a-z]*+)[;!]"
)
_NO_ROOM = re.compile(rf";(?:max-)?(?:width|height):(?:{_ZERO}|1px)[;!]")
# The flag of a region, such as Scotland's, is a black flag followed by the region's code in tag characters.
_TAG_CHARACTERS = re.compile(
    "(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e0039\U000e0061-\U000e007a]{1,4}\U000e007f)"
    "|[\U000e0000-\U000e007f]+"
)


def hides(tag: re.Match[str]) -> bool:
    """True if this match of TAG opens an element whose content a browser does not show."""
    if tag["closes"] or tag["name"].lower() in NEVER_SHOWN:
        return not tag["closes"]
    written = _ATTRIBUTE.findall((tag["attributes"] or "").lower())
    attributes = {name: html.unescape(value.strip("\"'")) for name, value in reversed(written)}
    style = f";{''.join(attributes.get('style', '').split())};"
    is_clipped = ";overflow:hidden" in style and _NO_ROOM.search(style)
    return (
        "hidden" in attributes or attributes.get("type") == "hidden" or bool(is_clipped or _HIDING_STYLE.search(style))
    )


def tag_character_spans(text: str) -> list[tuple[int, int]]:
    return [] if text.isascii() else [found.span() for found in _TAG_CHARACTERS.finditer(text) if not found["flag"]]


def without_tag_characters(text: str) -> str:
    return text if text.isascii() else _TAG_CHARACTERS.sub(r"\g<flag>", text)
