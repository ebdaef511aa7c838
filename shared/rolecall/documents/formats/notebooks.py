"""Reads a Jupyter notebook, with a page for each cell and its saved outputs. No cell is run."""

import base64
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from rolecall.documents.formats.plain import decoded
from rolecall.documents.formats.reader import Extract, Unreadable
from rolecall.terminal_output import last_state

_INLINE_IMAGE = re.compile(r"data:image/[\w+.-]+;base64,([\w+/=]+)")


def read(name: str, charset: str | None, raw: bytes) -> Extract:
    notebook, extract = json.loads(decoded(name, charset, raw)), Extract()
    if "cells" not in notebook:
        raise Unreadable("it is no notebook, or one older than format 4; open it in Jupyter and save it")
    for number, cell in enumerate(notebook["cells"], 1):
        source = _INLINE_IMAGE.sub(lambda match: _image(match[1], extract), "".join(cell.get("source", "")))
        outputs = [
            *({"data": each} for each in cell.get("attachments", {}).values()),
            *cell.get("outputs", ()),
        ]
        shown = "\n".join(text.rstrip() for output in outputs for text in _output(output, extract))
        extract.add(f"{source}\n\nOutput:\n{shown}" if shown else source, f"cell {number}")
    return extract


def _output(output: dict[str, Any], extract: Extract) -> Iterator[str]:
    data = {kind: "".join(value) for kind, value in output.get("data", {}).items() if "json" not in kind}
    if "ename" in output:
        yield f"{output['ename']}: {output.get('evalue', '')}"
    elif "text" in output:
        yield last_state("".join(output["text"]))
    elif image := data.get("image/png") or data.get("image/jpeg"):
        yield _image(image, extract)
    else:
        text = data.get("text/markdown") or data.get("text/plain", "")
        if not text or re.fullmatch(r"<[^\n]*>", text):  # only the object's name
            extract.lose("some outputs", "they are only HTML, SVG or a widget")
        yield text


def _image(encoded: str, extract: Extract) -> str:
    return extract.image(partial(base64.b64decode, encoded))
