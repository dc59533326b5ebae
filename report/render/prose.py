"""An organisation's Markdown as HTML that runs nothing and fetches nothing."""

import re
from collections.abc import Container, Iterator, Sequence
from functools import cache
from itertools import cycle, pairwise
from typing import TYPE_CHECKING
from urllib.parse import unquote

from markupsafe import Markup

from signoff.report.text import visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_TOP_HEADING = 3  # under the section's own title
_FOLLOWED = ("http://", "https://", "mailto:", "#")
_ANCHOR = "heading-"  # keeps a heading from taking the id of one of the report's own parts
_MOST_COLUMNS = 3  # of a table that does not fold on a phone


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def prose(markdown: str, has_links: bool = False) -> Markup:
    """Return the HTML. Without `has_links`, as on paper, a link is its words and then its address.

    >>> prose("<b>b</b> [c](https://example.org)")
    Markup('<p dir="auto">&lt;b&gt;b&lt;/b&gt; c (https://example.org)</p>\\n')
    """
    parser = _parser()
    blocks = parser.parse(markdown)
    anchors = _place_headings(blocks)
    _label_cells(blocks)
    for token in blocks:
        if token.type == "paragraph_open":
            token.attrSet("dir", "auto")
        token.info = ""  # a fence's language would become a class
        token.content = "\n".join(map(visible, token.content.expandtabs(4).split("\n")))
        token.children = token.children and list(_inert(token.children, anchors, has_links))
    html = parser.renderer.render(blocks, parser.options, {})
    return Markup(re.sub("<table( [^>]*)>", r"<div\1><table>", html).replace("</table>", "</table></div>"))


def _place_headings(blocks: Sequence["Token"]) -> set[str]:
    """Put the headings under the section's title, and return their anchors, spelt as GitHub spells them."""
    headings = [token for token in blocks if token.type.startswith("heading_")]
    levels = sorted({token.tag for token in headings})
    for token in headings:
        token.tag = f"h{min(_TOP_HEADING + levels.index(token.tag), 6)}"
    anchors = set()
    for token, inline in pairwise(blocks):
        if token.type == "heading_open":
            anchor = re.sub(r"[^\w -]", "", _words(inline).lower()).replace(" ", "-")
            token.attrSet("id", _ANCHOR + anchor)
            anchors.add(anchor)
    return anchors


def _label_cells(blocks: Sequence["Token"]) -> None:
    """Give each cell the name of its column, so that a wide table can fold as the report's own do."""
    starts = [at for at, token in enumerate(blocks) if token.type == "table_open"]
    for start, end in pairwise([*starts, len(blocks)]):
        within = blocks[start:end]
        head = [_words(inline) for token, inline in pairwise(within) if token.type == "th_open"]
        cells = [token for token in within if token.type == "td_open"]
        for token, (column, name) in zip(cells, cycle(enumerate(head)), strict=False):
            if column:
                token.attrSet("data-label", visible(name))
        within[0].attrSet("class", "table long folds" if len(head) > _MOST_COLUMNS else "table long")


def _words(inline: "Token") -> str:
    return "".join(token.content for token in inline.children or ())


def _inert(inline: Sequence["Token"], anchors: Container[str], has_links: bool) -> Iterator["Token"]:
    """Turn images, and links that may not be followed, into their words and their addresses."""
    address, is_followed = "", False
    for token in inline:
        if token.type == "link_open":
            href = str(token.attrs["href"])
            address = "" if token.markup == "autolink" else _in_brackets(href)
            is_followed = has_links and href.lower().startswith(_FOLLOWED)
            if href.startswith("#") and unquote(href[1:]) in anchors:
                href = f"#{_ANCHOR}{href[1:]}"
            if is_followed:
                yield token.copy(attrs={"href": href, "rel": "noreferrer"})
        elif token.type == "link_close" and is_followed:
            # The address shows only when the page is printed.
            closing = Markup('</a><span class="address">{}</span>').format(address)
            yield token.copy(type="html_inline", content=str(closing))
        elif token.type == "link_close":
            yield token.copy(type="text", content=address)
        elif token.type == "image":
            yield token.copy(type="text", content=visible(token.content) + _in_brackets(token.attrs["src"]))
        else:
            yield token.copy(content=visible(token.content))


def _in_brackets(address: object) -> str:
    return f" ({address})" if address else ""
