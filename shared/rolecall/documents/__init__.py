"""Reads folders, files and URLs as text. Each parser is imported when a document first needs it."""

from rolecall.documents.reading import read_documents
from rolecall.documents.storing import load_manifest, load_pages, take_documents
from rolecall.protocol.documents import Document, Skip

__all__ = ["Document", "Skip", "load_manifest", "load_pages", "read_documents", "take_documents"]
