"""The READMEs and docs/. An example is found by its content, so it may move to another page."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
STARTER_README = ROOT / "shared/kubegraft/deploy/starter/README.md"
PAGES = [ROOT / "README.md", STARTER_README, *sorted((ROOT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str

    @property
    def place(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def _blocks_on(page):
    text = page.read_text()
    for fence in re.finditer(r"^( *)```(\w*)\n(.*?)^\1```", text, re.MULTILINE | re.DOTALL):
        indent, language, content = fence.groups()
        line = text.count("\n", 0, fence.start()) + 1
        yield Block(page, line, language, re.sub(rf"(?m)^{indent}", "", content))


BLOCKS = [block for page in PAGES for block in _blocks_on(page)]


def example_with(piece):
    """The only example that holds `piece`. Pass a literal, which test_docs.py looks for."""
    places = {block.text: block.place for block in BLOCKS if piece in block.text}
    assert len(places) == 1, f"one example should hold {piece!r}, but these do: {list(places.values())}"
    [text] = places
    return text


def filled_in(example, replacements):
    """The example with our values in the place of its own, each of which must be there."""
    for theirs, ours in replacements.items():
        assert theirs in example, f"{theirs!r} is no longer in this example:\n{example}"
        example = example.replace(theirs, str(ours))
    return example
