"""An organisation's Markdown as HTML that runs nothing, fetches nothing and links nowhere."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

from signoff.report.text import visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_TOP_HEADING = 3  # under the section's own title


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def prose(markdown: str) -> Markup:
    """
    >>> prose("# A\\n<b>b</b> [c](https://example.org)")
    Markup('<h3>A</h3>\\n<p dir="auto">&lt;b&gt;b&lt;/b&gt; c (https://example.org)</p>\\n')
    """
    parser = _parser()
    blocks = parser.parse(markdown)
    headings = [token for token in blocks if token.type.startswith("heading_")]
    levels = sorted({token.tag for token in headings})
    for token in headings:
        token.tag = f"h{min(_TOP_HEADING + levels.index(token.tag), 6)}"
    for token in blocks:
        if token.type == "paragraph_open":
            token.attrSet("dir", "auto")
        token.info = ""  # a fence's language would become a class
        token.content = "\n".join(map(visible, token.content.expandtabs(4).split("\n")))
        token.children = token.children and list(_inert(token.children))
    return Markup(parser.renderer.render(blocks, parser.options, {}))


def _inert(inline: Sequence["Token"]) -> Iterator["Token"]:
    """A link or an image becomes its words and then its address, which paper can show too."""
    address = ""
    for token in inline:
        if token.type == "link_open":
            address = "" if token.markup == "autolink" else _in_brackets(token.attrs["href"])
        elif token.type == "link_close":
            yield token.copy(type="text", content=address)
        elif token.type == "image":
            yield token.copy(type="text", content=visible(token.content) + _in_brackets(token.attrs["src"]))
        else:
            yield token.copy(content=visible(token.content))


def _in_brackets(address: object) -> str:
    return f" ({address})" if address else ""
