"""The article in an HTML page, as blocks of text with their roles.

The page is cut into blocks (paragraphs, headings, cells). Prose counts for the element that holds
it and links count against, so the article is the element with the highest total.
"""

# On nine saved Chinese news pages, resiliparse 2.1 is 2.6 times as fast and trafilatura 2.4 five
# times as slow. Each loses one page's article or part of it, and each adds some 4,000 characters
# of comments and links in all. Both run for seconds on pages that html_limits.py refuses in 20 ms.

import re
from itertools import accumulate
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from textcls.documents import Block, Role
from textcls.errors import InputError
from textcls.text.html_limits import MAX_NESTING, TOO_DEEP, tag_set, within_limits

_NOT_TEXT = tag_set(
    "script style noscript template svg canvas iframe object video audio noframes noembed title "
    "nav aside footer menu dialog select textarea button rt rp -comment"
)
_ROLES = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), Role.HEADING),
    **dict.fromkeys(("figcaption", "caption", "blockquote", "td", "th"), Role.MINOR),
}
_BLOCKS = tag_set(
    "body main article section header div p pre center address form fieldset details summary "
    "figure ul ol li dl dt dd table tbody thead tfoot tr br hr"
) | frozenset(_ROLES)
_EMPHASES = frozenset(("b", "strong", "em", "mark"))

_WHOLE_PAGE = re.compile(r"<(?:!doctype|html|head|body)[\s>]", re.IGNORECASE)
_SENTENCE = re.compile(r"[。！？，；]|[.!?,;](?:\s|$)")
_SITE_NAME = re.compile(r"\s+[-–—·]\s+|[|｜_]|--|(?<![A-Za-z0-9])-|-(?![A-Za-z0-9])")
# These are often glued to other words, as in "bdsharebuttonbox", so they match inside a name,
# but not as part of an English word that means something else, such as "shareholder".
_BESIDE_THE_ARTICLE = re.compile(
    r"comment(?!ar[iy]|ator)|footer|sidebar|copyright|breadcrumb|recommend|(?<!un)(?<!cor)related"
    r"|(?<!time)(?<!market.)share(?!.?holder|.?price|point|ware|d(?![a-z]))|login|cookie|advert"
    r"|(?<![a-z])(?:navi?|navbar|navigation|menu|foot|ads?|contentinfo|complementary)(?![a-z])",
    re.IGNORECASE,
)
_ARTICLE_HEADINGS = ":is(article, main) :is(h1, h2)"
_LOGOS = ":is([class*=logo], [id*=logo]) h1, h1:is([class*=logo], [id*=logo])"
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_LINK_COST = 2
_LONG_BLOCK = 40
# An element named like page furniture is still the article if it has this share of the prose.
_MAIN_SHARE = 0.6


class _Piece(NamedTuple):
    role: Role
    text: str
    prose: int  # characters in its favour
    links: int  # if it is mostly links, their characters


class _Element(NamedTuple):
    node: LexborNode
    start: int  # its pieces are pieces[start:end]
    end: int


def page_blocks(html: str, *, with_title: bool = True) -> tuple[Block, ...]:
    """Return the title and article of a page, or all the text of a fragment.

    >>> page_blocks("<h2>Rates</h2><p>Cut &amp; <i>held</i>.<script>x()</script>")
    ((<Role.HEADING: 2>, 'Rates'), (<Role.BODY: 0>, 'Cut & held.'))
    """
    page = LexborHTMLParser(within_limits(html))
    title = _title(page)
    pieces, elements = _cut(page.body) if page.body else ([], [])
    pieces = _article(pieces, elements, is_page=bool(_WHOLE_PAGE.search(html, 0, 5000)))
    # A table that holds most of the text is the page's layout, and not a side matter.
    minor = sum(len(piece.text) for piece in pieces if piece.role is Role.MINOR)
    is_layout = 2 * minor > sum(len(piece.text) for piece in pieces)
    blocks = [(Role.TITLE, title)] if title and with_title else []
    for role, text, _, _ in pieces:
        if text != title:
            blocks.append((Role.BODY if is_layout and role is Role.MINOR else role, text))
    return tuple(blocks)


def _title(page: LexborHTMLParser) -> str:
    """Prefer the headline that the <title> repeats, since that adds the site and its section."""
    tag = page.css_first("title:not(svg title)")
    full = " ".join(tag.text().split()) if tag else ""
    headlines = _texts(page, "h1")
    if not full:
        return headlines[0] if headlines else ""
    parts = [part.strip() for part in _SITE_NAME.split(full)]
    # The <h1> may be the site's name, above an article whose own heading the <title> repeats.
    logos = _texts(page, _LOGOS)
    named = max((part for part in parts if part not in logos), key=len, default="")
    if named in _texts(page, _ARTICLE_HEADINGS) and not any(named in text for text in headlines):
        return named
    longest_part = max(parts, key=len)
    repeated = [text for text in headlines if full.startswith(text) or longest_part in text]
    return max(repeated, key=len, default=longest_part)


def _texts(page: LexborHTMLParser, selector: str) -> list[str]:
    return [text for node in page.css(selector)[:20] if (text := " ".join(node.text().split()))]


def _cut(body: LexborNode) -> tuple[list[_Piece], list[_Element]]:
    """Walk the tree once. Elements come inner before outer, and only if they have pieces."""
    pieces: list[_Piece] = []
    elements: list[_Element] = []
    texts: list[str] = []
    linked = stressed = 0
    role, in_link, in_emphasis = Role.BODY, False, False

    def end_piece() -> None:
        nonlocal linked, stressed
        if text := " ".join("".join(texts).split()):
            size = sum(map(len, map(str.strip, texts)))
            is_prose = size >= _LONG_BLOCK or _SENTENCE.search(text)
            own_role = Role.EMPHASIS if role is Role.BODY and stressed > 0.8 * size else role
            if linked > 0.6 * size:
                pieces.append(_Piece(own_role, text, 0, linked))
            else:
                pieces.append(_Piece(own_role, text, size - linked if is_prose else 0, 0))
        texts.clear()
        linked = stressed = 0

    # For each open element: where its pieces start (-1 if inline), and the state outside it.
    stack: list[tuple[LexborNode, int, Role, bool, bool]] = []
    node: LexborNode | None = body
    while True:
        while node is None:
            parent, start, outer_role, in_link, in_emphasis = stack.pop()
            if start >= 0:
                if texts:
                    end_piece()
                if len(pieces) > start:
                    elements.append(_Element(parent, start, len(pieces)))
            if not stack:
                return pieces, elements
            role, node = outer_role, parent.next
        tag = node.tag or ""
        if tag == "-text":
            text = node.text_content or ""
            if texts or not text.isspace():
                texts.append(text)
                if in_link:
                    linked += len(text.strip())
                if in_emphasis:
                    stressed += len(text.strip())
        elif tag not in _NOT_TEXT:
            is_block = tag in _BLOCKS
            if is_block and texts:
                end_piece()
            child = node.first_child
            if child is not None or not stack:
                if len(stack) > MAX_NESTING:
                    raise InputError(TOO_DEEP)
                stack.append((node, len(pieces) if is_block else -1, role, in_link, in_emphasis))
                if is_block:
                    role = _ROLES.get(tag, role)
                elif tag == "a":
                    in_link = "href" in node.attrs
                elif tag in _EMPHASES:
                    in_emphasis = True
                node = child
                continue
        node = node.next


def _article(pieces: list[_Piece], elements: list[_Element], *, is_page: bool) -> list[_Piece]:
    prose = [0, *accumulate(piece.prose for piece in pieces)]
    kept = [not piece.links for piece in pieces]
    if not any(kept):
        return pieces
    candidates = [0, *accumulate(kept)]
    for node, start, end in elements[:-1]:
        may_go = candidates[-1] > candidates[end] - candidates[start] > 0
        if may_go and prose[end] - prose[start] <= _MAIN_SHARE * prose[-1] and _is_furniture(node):
            kept[start:end] = [False] * (end - start)

    first, last = 0, len(pieces)
    if is_page and prose[-1]:
        values = (
            piece.prose * keep - _LINK_COST * piece.links
            for piece, keep in zip(pieces, kept, strict=True)
        )
        total = [0, *accumulate(values)]
        best = max(reversed(elements), key=lambda each: total[each.end] - total[each.start])
        first, last = _widen(best, elements)
    return [pieces[index] for index in range(first, last) if kept[index]]


def _widen(best: _Element, elements: list[_Element]) -> tuple[int, int]:
    """Take in the rest of an article that a list of links cuts in two."""
    for node, start, end in elements:
        if start <= best.start and best.end <= end:
            is_one_paragraph = best.end - best.start == 1 and end - start > 1
            if node.tag == "article" or is_one_paragraph:
                return start, end
    return best.start, best.end


def _is_furniture(node: LexborNode) -> bool:
    attributes = node.attributes
    if not attributes:
        return False
    names = f"{attributes.get('class')} {attributes.get('id')} {attributes.get('role')}"
    return bool(
        "hidden" in attributes
        or _BESIDE_THE_ARTICLE.search(names)
        or _HIDDEN.search(attributes.get("style") or "")
    )
