"""Stores a job's documents in Redis, where any worker can read them. Each content is stored once."""

import hashlib
import io
from collections.abc import Collection, Sequence

from rolecall.documents.reading import read_files
from rolecall.errors import InputError
from rolecall.protocol.documents import Content, Listed, Manifest, Skip
from rolecall.store.blobs import Blobs

MAX_JOB_CHARACTERS = 200_000_000
MAX_JOB_ORIGINAL_BYTES = 256 * 2**20
SKIPS_NAMED = 200
SKIPS_IN_AN_ERROR = 10


def take_documents(
    sources: Sequence[str], blobs: Blobs, allowed: Collection[str] = ()
) -> tuple[str, list[str]]:
    """Stores the documents. Returns the manifest's blob name, and a sentence for each skipped one."""
    listed: dict[str, Listed] = {}
    skips: list[Skip] = []
    characters, room = 0, MAX_JOB_ORIGINAL_BYTES
    for found in read_files(sources, allowed):
        if isinstance(found, Skip):
            skips.append(found)
            continue
        document, original = found.document, found.original
        characters += sum(map(len, document.pages))
        if characters > MAX_JOB_CHARACTERS:
            raise InputError(
                f"The documents hold more than the limit of {MAX_JOB_CHARACTERS:,} characters. Name fewer."
            )
        if original and len(original) > room:
            reason = (
                f"the job keeps {MAX_JOB_ORIGINAL_BYTES >> 20} MB of files, so it has only this one's text"
            )
            skips.append(Skip(name=f"the images and the file of {document.name}", reason=reason))
            original = None
        room -= len(original or b"")
        listed[document.name] = Listed(
            content_hash=_store("document", Content(pages=document.pages), blobs),
            paged=document.paged,
            places=document.places,
            date=document.date,
            original=_store_original(original, blobs) if original else None,
            is_text=found.original is None,
        )
    if not listed:
        reasons = _sentences(skips, SKIPS_IN_AN_ERROR) or ["Name a folder with files in it."]
        raise InputError(" ".join([f"No document in {', '.join(sources)} can be read.", *reasons]))
    parts = {
        name for each in listed.values() for name in (f"document-{each.content_hash}", each.original) if name
    }
    manifest_hash = _store(
        "documents", Manifest(documents=listed, skipped=tuple(skips)), blobs, sorted(parts)
    )
    return f"documents-{manifest_hash}", _sentences(skips, SKIPS_NAMED)


def load_manifest(name: str, blobs: Blobs) -> Manifest:
    return Manifest.model_validate_json(b"".join(blobs.chunks(name)))


def load_pages(content_hash: str, blobs: Blobs) -> tuple[str, ...]:
    return Content.model_validate_json(b"".join(blobs.chunks(f"document-{content_hash}"))).pages


def _store(kind: str, record: Content | Manifest, blobs: Blobs, parts: Sequence[str] = ()) -> str:
    content_hash = record.content_hash()
    if not blobs.has(f"{kind}-{content_hash}"):
        blobs.put(f"{kind}-{content_hash}", io.BytesIO(record.encode().encode()), parts)
    return content_hash


def _store_original(content: bytes, blobs: Blobs) -> str:
    name = f"original-{hashlib.sha256(content).hexdigest()[:32]}"
    if not blobs.has(name):
        blobs.put(name, io.BytesIO(content))
    return name


def _sentences(skips: Sequence[Skip], limit: int) -> list[str]:
    more = [f"{len(skips) - limit:,} more were skipped."] if len(skips) > limit else []
    return [*map(str, skips[:limit]), *more]
