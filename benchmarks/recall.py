"""How well memory finds the right paragraph, how often it keeps silent, and how its speed scales.

    python benchmarks/recall.py xquad.en.json xquad.zh.json
    python benchmarks/recall.py --across xquad.en.json xquad.zh.json
    python benchmarks/recall.py --sizes 10000 100000 -- xquad.en.json

Reads files in the format of SQuAD (as XQuAD is), HotpotQA or MBPP, and starts a Chroma of its own.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from pathlib import Path
from statistics import fmean, median

import numpy

from rolecall.config import Settings
from rolecall.memory import DocumentIndex, Memory
from rolecall.memory.embedders import LocalEmbedder
from rolecall.protocol.memories import Entry

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.chroma_server import ChromaServer

SMALL_MEMORIES = 10
FILLER_WORDS = 12
SAMPLE = 200
REAL = {"text": "real"}


@dataclass(frozen=True)
class Question:
    text: str
    answers: set[int]
    """The places, among the texts, of those that answer it."""
    subject: int


@dataclass(frozen=True)
class Corpus:
    texts: list[str]
    subjects: list[int]
    """Of each text."""
    questions: list[Question]

    def entries(self) -> list[Entry]:
        return [Entry(text=text, source=str(place), tags=REAL) for place, text in enumerate(self.texts)]


def read(path: Path) -> Corpus:
    data = json.loads(path.read_text("utf-8"))
    corpus = Corpus([], [], [])

    def keep(text: str, subject: int) -> int:
        corpus.texts.append(text)
        corpus.subjects.append(subject)
        return len(corpus.texts) - 1

    for subject, item in enumerate(data["data"] if isinstance(data, dict) else data):
        if "paragraphs" in item:
            for paragraph in item["paragraphs"]:
                place = keep(paragraph["context"], subject)
                corpus.questions.extend(Question(qa["question"], {place}, subject) for qa in paragraph["qas"])
        elif "supporting_facts" in item:
            pages = zip(item["context"]["title"], item["context"]["sentences"], strict=True)
            places = {title: keep("".join(sentences), subject) for title, sentences in pages}
            answers = {places[title] for title in item["supporting_facts"]["title"]}
            corpus.questions.append(Question(item["question"], answers, subject))
        else:
            corpus.questions.append(Question(item["prompt"], {keep(item["code"], subject)}, subject))
    return corpus


class RememberingEmbedder(LocalEmbedder):
    """The local model, run once for each text."""

    def __init__(self) -> None:
        self.known: dict[str, list[float]] = {}

    def embed(self, texts):
        new = [text for text in texts if text not in self.known]
        self.known.update(zip(new, super().embed(new), strict=True))
        return [self.known[text] for text in texts]


class FillerEmbedder(LocalEmbedder):
    """The local model, except that filler gets random vectors from a space of 16 dimensions."""

    def __init__(self) -> None:
        self.filler: set[str] = set()
        self._random = numpy.random.default_rng(0)
        self._space = self._random.normal(size=(16, 2 * self.HALF))

    def embed(self, texts):
        if not self.filler.issuperset(texts):
            return super().embed(texts)
        vectors = self._random.normal(size=(len(texts), 16)) @ self._space
        return (vectors / numpy.linalg.norm(vectors, axis=1, keepdims=True)).round(4).tolist()


def answered(question: Question, hits) -> bool:
    return any(hit.entry.source.isdigit() and int(hit.entry.source) in question.answers for hit in hits)


def quality(url: str, corpus: Corpus, embedder: RememberingEmbedder) -> None:
    whole = Memory(url, Settings(key_prefix="whole"), embedder)
    whole.add(corpus.entries())
    found = fmean(answered(question, whole.search(question.text, 3)) for question in corpus.questions)
    print(f"  search, right text in the top 3: {found:.1%}")

    documents = DocumentIndex(lambda: url, Settings(), embedder)
    search = partial(documents.search, hashes=["all"], pages=lambda _: corpus.texts, k=3)
    while search("warm up").share_embedded < 1:
        pass
    found = fmean(
        any(passage.page - 1 in question.answers for passage in search(question.text).passages)
        for question in sample(corpus, SAMPLE)
    )
    print(f"  documents, right page in the top 3: {found:.1%}")

    half = Memory(url, Settings(key_prefix="half"), embedder)
    half.add(entry for entry, subject in zip(corpus.entries(), corpus.subjects, strict=True) if subject % 2)
    stored = [question for question in corpus.questions if question.subject % 2]
    others = [question for question in corpus.questions if not question.subject % 2]
    silent = fmean(not half.recall(question.text) for question in others)
    recalled = fmean(answered(question, half.recall(question.text, k=3)) for question in stored)
    searched = fmean(answered(question, half.search(question.text, 3)) for question in stored)
    print(f"  with every other subject stored, recall is silent on the rest: {silent:.1%}")
    print(f"  and has the right text in its top 3: {recalled:.1%} (search: {searched:.1%})")

    silent, recalled = [], []
    for trial, pair in enumerate(pairs_of_texts(corpus)):
        two = Memory(url, Settings(key_prefix=f"two{trial}"), embedder)
        two.add(corpus.entries()[place] for place in pair)
        subjects = {corpus.subjects[place] for place in pair}
        others = [question for question in corpus.questions if question.subject not in subjects]
        silent += [not two.recall(question.text) for question in random.Random(trial).sample(others, 10)]
        recalled += [
            answered(one, two.recall(one.text)) for one in corpus.questions if one.answers & set(pair)
        ]
    print(f"  with two texts stored, it is silent on {fmean(silent):.1%} and finds {fmean(recalled):.1%}")


def pairs_of_texts(corpus: Corpus) -> list[tuple[int, int]]:
    asked_about = sorted({place for question in corpus.questions for place in question.answers})
    places = random.Random(0).sample(asked_about, 2 * SMALL_MEMORIES)
    return list(zip(places[::2], places[1::2], strict=True))


def filled(url: str, corpus: Corpus, size: int) -> Memory:
    """Filler is drawn from the corpus's own words, so a question's words grow commoner with the size."""
    embedder = FillerEmbedder()
    memory = Memory(url, Settings(key_prefix=f"size{size}"), embedder)
    held = len(memory.add(corpus.entries()))
    chance, words = random.Random(0), " ".join(corpus.texts).split()
    filler = [" ".join(chance.choices(words, k=FILLER_WORDS)) for _ in range(size - held)]
    embedder.filler = set(filler)
    memory.add(Entry(text=text, source="filler") for text in filler)
    return memory


def scale(url: str, corpus: Corpus, sizes: list[int]) -> None:
    memories = {size: filled(url, corpus, size) for size in sizes}
    for name, count, ask in (
        ("search", SAMPLE, lambda memory, text: memory.search(text, 3)),
        ("recall", SAMPLE, lambda memory, text: memory.recall(text, k=3)),
        ("search by the corpus's tag", SAMPLE // 10, lambda memory, text: memory.search(text, 3, tags=REAL)),
    ):
        seconds, found = defaultdict(list), defaultdict(list)
        for question in sample(corpus, count):
            # The sizes take turns, so that other load on the machine falls on all alike.
            for size, memory in memories.items():
                start = time.perf_counter()
                found[size].append(answered(question, ask(memory, question.text)))
                seconds[size].append(time.perf_counter() - start)
        for size in sizes:
            milliseconds = median(seconds[size]) * 1000
            print(f"  {name}, {size:,} entries: {milliseconds:.0f} ms, top 3 {fmean(found[size]):.1%}")


def sample(corpus: Corpus, count: int) -> list[Question]:
    return random.Random(0).sample(corpus.questions, min(count, len(corpus.questions)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--sizes", nargs="+", type=int, help="time searches at these numbers of entries")
    parser.add_argument("--across", action="store_true", help="the first two files are translations")
    arguments = parser.parse_args()
    corpora, embedder = {path.name: read(path) for path in arguments.files}, RememberingEmbedder()
    for asked, stored in permutations(list(corpora)[:2] if arguments.across else (), 2):
        corpora[f"{asked} asks {stored}"] = replace(corpora[stored], questions=corpora[asked].questions)
    for name, corpus in corpora.items():
        print(f"{name}: {len(corpus.texts):,} texts, {len(corpus.questions):,} questions")
        with tempfile.TemporaryDirectory() as folder, ChromaServer(folder) as server:
            if arguments.sizes:
                scale(server.url, corpus, arguments.sizes)
            else:
                quality(server.url, corpus, embedder)


if __name__ == "__main__":
    main()
