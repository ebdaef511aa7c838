"""Turns text into unit vectors, with small local models or any OpenAI-compatible endpoint."""

import math
import operator
import threading
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from statistics import fmean
from typing import Protocol

import httpx

from rolecall.config import Settings
from rolecall.errors import Unreachable
from rolecall.lazy import lazy
from rolecall.memory.chroma import ChromaRow, Vector, batches, scheme_and_host, split_login
from rolecall.memory.chunks import chunks
from rolecall.memory.encoders import english, multilingual
from rolecall.memory.words import latin_share


class Embedder(Protocol):
    @property
    def identity(self) -> str:
        """Names the model. Vectors can be compared only if their embedders have the same identity."""

    def embed(self, texts: Sequence[str]) -> list[Vector]: ...

    def similarity(self, first: Vector, second: Vector) -> float:
        """Returns about 0 for unrelated texts and 1 for equal ones."""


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


_loading = threading.Lock()
_english, _multilingual = cache(english.Encoder), cache(multilingual.Encoder)


class LocalEmbedder:
    """A vector is the English model's, and then the multilingual one's. In another script, the first is 0."""

    identity = (
        f"{english.NAME}@{english.MODEL.sha256[:8]} and {multilingual.NAME}@{multilingual.WEIGHTS.sha256[:8]}"
    )
    HALF = 384
    CHARACTERS_READ = 2000
    # The multilingual model was trained on sentences, and heeds little but the start of a longer text.
    PIECE_CHARACTERS = 250
    LEAST_LATIN_SHARE = 0.4

    def embed(self, texts: Sequence[str]) -> list[Vector]:
        return [self._embed(text[: self.CHARACTERS_READ]) for text in texts]

    def similarity(self, first: Vector, second: Vector) -> float:
        """Texts in two scripts share no words, so their meaning counts for more."""
        ends = first[self.HALF :], second[self.HALF :]
        in_any = cosine(*ends) / math.hypot(*ends[0]) / math.hypot(*ends[1])
        in_english = [half for half in (first[: self.HALF], second[: self.HALF]) if any(half)]
        if len(in_english) == 2:
            # Where only the multilingual model sees a likeness, one of the texts is in another language.
            like = 2 * cosine(*in_english)
            return max(like, 1.5 * in_any - 0.2 - max(like, 0))
        return 1.5 * in_any - 0.1 if in_english else in_any - 0.1

    def _embed(self, text: str) -> Vector:
        with _loading:
            first, second = _english(), _multilingual()
        is_latin = latin_share(text) >= self.LEAST_LATIN_SHARE
        pieces = [unit(second.encode(piece)) for piece in chunks(text, self.PIECE_CHARACTERS) or [text]]
        in_any = unit(list(map(sum, zip(*pieces, strict=True))))
        return unit([*(unit(first.encode(text)) if is_latin else [0.0] * self.HALF), *in_any])


class EndpointEmbedder:
    CHARACTERS_READ = 4000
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
        read = [text[: self.CHARACTERS_READ] for text in texts]
        return [vector for batch in batches(read, self.TEXTS_PER_REQUEST) for vector in self._request(batch)]

    def similarity(self, first: Vector, second: Vector) -> float:
        return (cosine(first, second) - self._background) / (1 - self._background)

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
