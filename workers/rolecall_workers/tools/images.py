"""Gives a tool's images to the agent. They are stored with the job, and the journal only names them."""

import hashlib
import re
from collections.abc import Sequence

from rolecall.documents.formats import extracted, pdf
from rolecall.documents.formats.reader import Unreadable, refusing_damage
from rolecall.errors import Feedback
from rolecall.images import for_a_model, is_image
from rolecall.protocol.journal import ToolResult
from rolecall.runtime.context import TaskContext
from rolecall.runtime.documents import JobDocuments

IMAGES_OF_A_RESULT = 4


def with_images(context: TaskContext, text: str, images: Sequence[bytes]) -> ToolResult:
    lines, names = [text], []
    for raw in images[:IMAGES_OF_A_RESULT]:
        try:
            content = for_a_model(raw).content
        except Feedback as problem:
            lines.append(f"[An image cannot be shown: it is {problem}.]")
            continue
        names.append(f"image-{hashlib.sha256(content).hexdigest()[:16]}")
        context.attempt.attach(names[-1], content)
    if len(images) > IMAGES_OF_A_RESULT:
        lines.append(f"[Only the first {IMAGES_OF_A_RESULT} of {len(images)} images are shown.]")
    return ToolResult(text="\n".join(lines).strip() or "An image.", images=tuple(names))


def image_named(library: JobDocuments, name: str) -> bytes | None:
    """Returns NAME#image-N, NAME#page-N, or a document that is only an image. Any other name gives None."""
    if document := library.document(name):
        original = library.original(name) if document.text == "[image 1]" else None
        return original if original and is_image(original) else None
    wanted = re.fullmatch(r"(.+)#(?:image|page)[-= ]?(\d{1,6})", name)
    if not wanted or not (document := library.document(wanted[1])):
        return None
    number, original = int(wanted[2]), library.original(document.name) or b""
    try:
        with refusing_damage():
            if pdf.is_pdf(original) and 0 < number <= len(document.pages):
                return pdf.drawn(original, number)
            if f"[image {number}" in document.text and original:
                return extracted(document.name, original).images[number - 1]()
    except Unreadable as error:
        raise Feedback(f"Cannot show {name}: {error}.") from None
    raise Feedback(f"{document.name} has no such image or page to show.")
