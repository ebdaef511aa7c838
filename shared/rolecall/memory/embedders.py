"""Turns text into unit vectors, with a small local model or any OpenAI-compatible endpoint."""

import math
import operator
import os
import threading
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from statistics import fmean
from typing import Any, Protocol

import httpx

from rolecall.config import Settings
from rolecall.downloads import HubFile, download
from rolecall.errors import Unreachable
from rolecall.lazy import lazy
from rolecall.memory.chroma import ChromaRow, Vector, batches, scheme_and_host, split_login
from rolecall.memory.words import latin_share

MAX_CHARACTERS_READ = 4000


class Embedder(Protocol):
    @property
    def identity(self) -> str:
        """Names the model. Vectors can be compared only if their embedders have the same identity."""

    def embed(self, texts: Sequence[str]) -> list[Vector]: ...

    def similarity(self, cosine: float) -> float:
        """Rescales a cosine, to about 0 for unrelated texts and 1 for equal ones."""

    def confidence(self, text: str) -> float:
        """Returns how far the vector of this text can be trusted, from 0 to 1."""


def embedder_of(settings: Settings) -> Embedder:
    return LocalEmbedder() if settings.embedder == "local" else EndpointEmbedder(settings)


def vector_rows(embedder: Embedder, rows: Sequence[ChromaRow]) -> list[ChromaRow]:
    """Returns the rows with a vector in place of each text."""
    pairs = zip(rows, embedder.embed([row.text for row in rows]), strict=True)
    return [ChromaRow(row.id, row.metadata, vector=vector) for row, vector in pairs]


def cosine(first: Vector, second: Vector) -> float:
    return float(sum(map(operator.mul, first, second)))


def unit(vector: Sequence[float]) -> Vector:
    """Scales a vector to length 1, and rounds it to the precision that Chroma keeps."""
    length = math.hypot(*vector)
    if not 0 < length < math.inf:
        raise ValueError("a vector has no direction")
    return [round(value / length, 7) for value in vector]


_REPO, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL = HubFile(
    _REPO,
    _REVISION,
    "onnx/model_quantized.onnx",
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
)
TOKENIZER = HubFile(
    _REPO, _REVISION, "tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
)
_loading = threading.Lock()
# Hundreds of threads may recall at once, and each run holds its own working memory.
_cores = threading.BoundedSemaphore(os.cpu_count() or 1)


class LocalEmbedder:
    MAX_TOKENS = 256
    identity = f"{_REPO}@{MODEL.sha256[:8]}"

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        # The model quantises per batch, so in a batch a vector would depend on the other texts.
        return [self._embed(text[:MAX_CHARACTERS_READ]) for text in texts]

    def similarity(self, cosine: float) -> float:
        return cosine

    def confidence(self, text: str) -> float:
        # The model knows English. To it, all Chinese texts are much alike.
        return max(0.1, latin_share(text) ** 2)

    def _embed(self, text: str) -> Vector:
        with _loading:
            tokenizer, session = _local_model()
        ids = tokenizer.encode(text, padding=None, truncation=None).ids
        ids = ids[:-1][: self.MAX_TOKENS - 1] + ids[-1:]
        inputs = {"input_ids": [ids], "attention_mask": [[1] * len(ids)], "token_type_ids": [[0] * len(ids)]}
        with _cores:
            return unit(session.run(None, inputs)[0][0].mean(axis=0).tolist())


@cache
def _local_model() -> tuple[Any, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this on import
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(download(MODEL), options, providers=["CPUExecutionProvider"])
    return Tokenizer.from_file(str(download(TOKENIZER))).compile(), session


class EndpointEmbedder:
    TEXTS_PER_REQUEST = 32
    # Models differ widely in the cosine that they give to unrelated texts. These measure it.
    UNRELATED = (
        "The ferry leaves the harbour at dawn.",
        "How is a tax refund calculated?",
        "Knead the dough until it is smooth.",
        "The compiler reported a missing bracket.",
        "Which violinist played the second concerto?",
    )

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @lazy
    def identity(self) -> str:
        url, _ = self._endpoint
        return f"{self._settings.embedder} at {scheme_and_host(url)}, {len(self._samples[0])} dimensions"

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        read = [text[:MAX_CHARACTERS_READ] for text in texts]
        return [vector for batch in batches(read, self.TEXTS_PER_REQUEST) for vector in self._request(batch)]

    def similarity(self, cosine: float) -> float:
        return (cosine - self._background) / (1 - self._background)

    def confidence(self, text: str) -> float:
        return 1.0

    @lazy
    def _samples(self) -> list[Vector]:
        return self.embed(self.UNRELATED)

    @lazy
    def _background(self) -> float:
        return min(0.99, fmean(cosine(*pair) for pair in combinations(self._samples, 2)))

    @lazy
    def _endpoint(self) -> tuple[httpx.URL, dict[str, str]]:
        from rolecall.models.providers import endpoint_of  # the local embedder does not need this

        endpoint = endpoint_of(self._settings.embedder, self._settings)
        base = httpx.URL(endpoint.base_url)
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        return base.copy_with(path=base.path.rstrip("/") + "/embeddings"), headers

    @lazy
    def _client(self) -> httpx.Client:
        return httpx.Client(timeout=httpx.Timeout(60, connect=4))

    def _request(self, texts: Sequence[str]) -> list[Vector]:
        address, headers = self._endpoint
        url, login = split_login(address)
        place = f"The embedder {self._settings.embedder} at {scheme_and_host(url)}"
        model = self._settings.embedder.partition(":")[2]
        body = {"model": model, "input": texts, "encoding_format": "float"}
        # Neither the error nor the reply is quoted: either may repeat the key.
        try:
            response = self._client.request("POST", url, json=body, headers=headers, auth=login)
        except httpx.HTTPError as error:
            raise Unreachable(
                f"{place} cannot be reached ({type(error).__name__}). Check its base_url."
            ) from None
        if not response.is_success:
            raise Unreachable(
                f"{place} answered {response.status_code}. Check the model's name, key and quota."
            )
        try:
            items = sorted(response.json()["data"], key=lambda item: item.get("index", 0))
            vectors = [unit(item["embedding"]) for item in items]
        except (ValueError, LookupError, TypeError, AttributeError):
            vectors = []
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1:
            raise Unreachable(f"{place} did not answer with a vector for each text. Check that it embeds.")
        return vectors
