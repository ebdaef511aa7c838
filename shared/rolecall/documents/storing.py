"""Stores a job's documents in Redis, where any worker can read them. Each content is stored once."""

import io
from collections.abc import Collection, Sequence

from rolecall.documents.reading import read_documents
from rolecall.errors import InputError
from rolecall.protocol.documents import Content, Listed, Manifest, Skip
from rolecall.store.blobs import Blobs

MAX_JOB_CHARACTERS = 200_000_000
SKIPS_NAMED = 200
SKIPS_IN_AN_ERROR = 10


def take_documents(
    sources: Sequence[str], blobs: Blobs, allowed: Collection[str] = ()
) -> tuple[str, list[str]]:
    """Stores the documents. Returns the manifest's blob name, and a sentence for each skipped one."""
    listed: dict[str, Listed] = {}
    skips: list[Skip] = []
    characters = 0
    for found in read_documents(sources, allowed):
        if isinstance(found, Skip):
            skips.append(found)
            continue
        characters += sum(map(len, found.pages))
        if characters > MAX_JOB_CHARACTERS:
            raise InputError(
                f"The documents hold more than the limit of {MAX_JOB_CHARACTERS:,} characters. Name fewer."
            )
        content_hash = _store("document", Content(pages=found.pages), blobs)
        listed[found.name] = Listed(content_hash=content_hash, paged=found.paged, date=found.date)
    if not listed:
        reasons = _sentences(skips, SKIPS_IN_AN_ERROR) or ["Name a folder with files in it."]
        raise InputError(" ".join([f"No document in {', '.join(sources)} can be read.", *reasons]))
    parts = sorted({f"document-{each.content_hash}" for each in listed.values()})
    manifest_hash = _store("documents", Manifest(documents=listed), blobs, parts)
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


def _sentences(skips: Sequence[Skip], limit: int) -> list[str]:
    more = [f"{len(skips) - limit:,} more were skipped."] if len(skips) > limit else []
    return [*map(str, skips[:limit]), *more]
