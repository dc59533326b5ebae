"""Keeps text as text in Markdown, for a pull request or a job's summary."""

import re

from markupsafe import Markup

from signoff.report.render.markup import plain
from signoff.report.text import visible

_MARKS = r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|#(?!\w)"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# Hosts make mentions, links and emoji of these even when escaped, but not across an invisible word joiner.
_LINKED = r"(?i)[@#](?=\w)|:(?=//|[a-z_+-]+:)|(?<=\bwww)(?=\.)|(?<=\bgh)-(?=\d)"


def as_text(words: object) -> Markup:
    r"""Escape words so that Markdown shows them as text.

    >>> print(as_text("<b>*a_b*</b> | [x](y)"))
    &lt;b&gt;\*a_b\*&lt;/b&gt; \| \[x\](y)
    """
    text = re.sub(_MARKS, r"\\\g<0>", plain(visible(words) if type(words) is str else words))
    text = re.sub(_LINKED, "\\g<0>\u2060", text)
    return Markup(text.translate(str.maketrans(_ENTITIES)))
