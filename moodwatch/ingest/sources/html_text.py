"""The words of an HTML fragment."""

import html
import re

import nh3

from moodwatch.mention import whole_characters

# Only these part words: Mastodon splits a hashtag or link across several spans.
_BLOCKS = {"p", "br", "div", "li", "tr", "td", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"}
# Deep nesting takes an HTML parser quadratic time, so a very long article is read from its start only.
MAX_HTML_CHARACTERS = 100_000


def html_text(fragment: str) -> str:
    # The standard library's parser takes seconds on, or rejects, some broken markup.
    blocks = nh3.clean(whole_characters(fragment[:MAX_HTML_CHARACTERS]), _BLOCKS, attributes={})
    lines = (" ".join(html.unescape(line).split()) for line in re.split("<[^>]*>", blocks))
    return "\n".join(filter(None, lines))
