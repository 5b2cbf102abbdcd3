"""Keeps from the HTML parser what would take it quadratic time."""

import re
from collections import defaultdict

from textcls.errors import InputError

MAX_TAGS = 100_000
MAX_NESTING = 2_000
MAX_NAMES = 2_000
TOO_DEEP = f"the HTML is nested more than {MAX_NESTING:,} deep"
# So few parse quickly however they nest, which spares most pages a second pass.
_FEW_TAGS = 5_000


def tag_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_COMMENT = r"!--(?:[^-]++|-(?!->))*+"
_CODE = r"(?:[^<]++|<(?!/(?i:\1)))*+"  # up to the end tag of group 1
_VALUE = r"""=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+)"""
_TAG = re.compile(rf"<(?:{_COMMENT}|((?i:script|style))\b{_CODE}|(/?)([a-zA-Z][^\s/<>]*+))")
# Group 2 is all that a tag holds, whose quoted values may have a > in them.
_TAG_CONTENT = re.compile(
    rf"<(?:{_COMMENT}|(?=((?i:script|style))\b|)/?([a-zA-Z][^>=]*+(?:{_VALUE}[^>=]*+)*+)(?(1){_CODE}))"
)
# A parser opens each unclosed one of these again in every later paragraph, but keeps only three
# that are alike. Without their attributes, they are all alike.
_FORMATTING = re.compile(
    r"""<(b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)\s(?:[^<>"]|"[^<"]*+")*+>""",
    re.IGNORECASE,
)
_EMPTY = tag_set(
    "area base br col embed hr img input link meta param source track wbr circle ellipse line "
    "path polygon polyline rect stop use"
)
_END_IS_OPTIONAL = tag_set("p li dt dd tr td th tbody thead option")
_CLOSES_ITS_CONTENT = _END_IS_OPTIONAL | tag_set(
    "div section article ul ol dl table blockquote h1 h2 h3 h4 h5 h6"
)


def within_limits(html: str) -> str:
    """Return a page that parses in linear time, or raise InputError."""
    tags = html.count("<")
    if tags > _FEW_TAGS and (opened := tags - html.count("</")) > _FEW_TAGS:
        if opened > MAX_TAGS:
            raise InputError(f"the HTML has more than {MAX_TAGS:,} elements")
        _check_nesting(html)
    _check_names(html)
    return _FORMATTING.sub(r"<\1>", html)


def _check_names(html: str) -> None:
    """The parser compares each name with the others, in its tag and across the page."""
    contents = ">".join({content for _, content in _TAG_CONTENT.findall(html)})
    names = re.sub(_VALUE, " ", contents).replace("/", " ").replace(">", " ").split()
    if len(set(names)) > MAX_NAMES:
        raise InputError(f"the HTML has more than {MAX_NAMES:,} different tag and attribute names")


def _check_nesting(html: str) -> None:
    stack: list[str] = [""]
    open_now: defaultdict[str, int] = defaultdict(int)
    for _, slash, name in _TAG.findall(html):
        name = name.lower()
        if not name or name in _EMPTY:
            continue
        if not slash:
            if name in _END_IS_OPTIONAL and stack[-1] in _END_IS_OPTIONAL:
                continue
            stack.append(name)
            open_now[name] += 1
            if len(stack) - 1 > MAX_NESTING:
                raise InputError(TOO_DEEP)
        elif stack[-1] == name or (open_now[name] and name in _CLOSES_ITS_CONTENT):
            while True:
                closed = stack.pop()
                open_now[closed] -= 1
                if closed == name:
                    break
