"""The article in an HTML page, as blocks of text with their roles."""

from selectolax.lexbor import LexborHTMLParser

from textcls.documents import Block, Role


def page_blocks(html: str, *, with_title: bool = True) -> tuple[Block, ...]:
    page = LexborHTMLParser(html)
    page.strip_tags(["script", "style", "nav"])
    return ((Role.BODY, page.text(separator="\n")),)
