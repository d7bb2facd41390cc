"""The manual's pages, and the code blocks in them."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
]


class Block(NamedTuple):
    place: str
    language: str
    code: str


def tokens_of(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def blocks_of(page):
    return [
        Block(f"{page}:{token.map[0] + 1}", token.info.strip(), token.content)
        for token in tokens_of(page)
        if token.type in ("fence", "code_block")
    ]


def inline_tokens_of(page):
    return [child for token in tokens_of(page) for child in token.children or ()]


def commands_in(script):
    """A shell block's commands, one a line, without their comments."""
    lines = (re.sub(r"(^|\s+)#.*", "", line) for line in script.replace("\\\n", " ").splitlines())
    return [line.strip() for line in lines if line.strip()]
