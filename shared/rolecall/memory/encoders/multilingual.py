"""The model that gives the same meaning nearly one vector in some 50 languages."""

import logging
from pathlib import Path

from filelock import FileLock

from rolecall.downloads import HubFile, download
from rolecall.errors import Unreachable
from rolecall.memory.encoders import Graph

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
WEIGHTS = HubFile(
    NAME, _REVISION, "model.safetensors", "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"
)
PIECES = HubFile(
    NAME,
    _REVISION,
    "sentencepiece.bpe.model",
    "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865",
)
MAX_TOKENS = 256
DOWNLOAD_NOTICE = "The embedder is downloaded once, when memory or a search first needs it (500 MB)."

# The model numbers its tokens one higher than SentencePiece does, and has these in front.
_START, _END, _UNKNOWN = 0, 2, 3

log = logging.getLogger("rolecall")


class Encoder:
    def __init__(self) -> None:
        import numpy
        from sentencepiece import SentencePieceProcessor

        graph, table = _converted()
        self._graph = Graph(graph)
        self._table = numpy.load(table, mmap_mode="r")  # mapped, so that processes share its 190 MB
        self._pieces = SentencePieceProcessor(model_file=str(download(PIECES)))

    def encode(self, text: str) -> list[float]:
        pieces = self._pieces.encode(text)[: MAX_TOKENS - 2]
        tokens = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
        vectors = self._table[tokens].astype("float32")
        return self._graph.mean_output(tokens=vectors[None], positions=[[*range(len(tokens))]])


def is_downloaded() -> bool:
    return _graph_file().exists()


def _graph_file() -> Path:
    return WEIGHTS.path.with_suffix(".onnx")


def _converted() -> tuple[Path, Path]:
    """Safe to interrupt: a download resumes, and the graph gets its name only when both files are whole."""
    graph, table = _graph_file(), _graph_file().with_suffix(".npy")
    if graph.exists():
        return graph, table
    graph.parent.mkdir(exist_ok=True)
    with FileLock(f"{graph}.lock"):
        if not graph.exists():
            from rolecall.memory.encoders.conversion import convert

            log.warning(DOWNLOAD_NOTICE)
            weights, partial = download(WEIGHTS), graph.with_suffix(".part")
            try:
                convert(weights, partial, table)
            except OSError as error:
                raise Unreachable(f"Cannot write the embedder to {graph}: {error.strerror}.") from None
            partial.rename(graph)
            weights.unlink()
    return graph, table
