"""Holds long-term memory and the index of documents. No other code knows Chroma or embeddings."""

from rolecall.memory.documents import DocumentIndex
from rolecall.memory.long_term import Memory

__all__ = ["DocumentIndex", "Memory"]
