"""A model's Markdown as a tree of a few harmless elements. No HTML in it is ever parsed."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from pydantic import BaseModel

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_WEB_ADDRESS = re.compile(r"https?://", re.IGNORECASE)
MAX_DEPTH = 30


class Element(BaseModel):
    tag: str
    attributes: dict[str, str] = {}
    children: list["Element | str"] = []

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def all(self, *tags: str) -> Iterator["Element"]:
        """Yields the elements below this one that have one of the tags."""
        for child in (child for child in self.children if isinstance(child, Element)):
            yield from [child] if child.tag in tags else child.all(*tags)


def tree_of(text: str) -> Element:
    """An image becomes a link, since loading it would tell its host whatever a model put in the address."""
    root = Element(tag="div")
    path = [root]
    tokens = (each for block in _PARSER.parse(text) for each in (block.children or [block]))
    for token in (token for token in tokens if not token.hidden):
        siblings = path[min(len(path), MAX_DEPTH) - 1].children
        if token.nesting == -1:
            path.pop()
        elif token.nesting == 1:
            path.append(_link(token.attrGet("href")) if token.tag == "a" else Element(tag=token.tag))
            if start := token.attrGet("start"):
                path[-1].attributes["start"] = str(start)
            siblings.append(path[-1])
        elif token.type == "image":
            siblings.append(_link(token.attrGet("src"), token.content or "image"))
        elif token.tag == "code":
            siblings.append(Element(tag="pre" if token.block else "code", children=[token.content]))
        elif token.tag:
            siblings.append(Element(tag=token.tag))
        else:
            siblings.append(token.content)
    return root


def _link(address: object, *children: str) -> Element:
    if isinstance(address, str) and _WEB_ADDRESS.match(address):
        return Element(tag="a", attributes={"href": address}, children=list(children))
    return Element(tag="span", children=list(children))
