"""How often the check of an answer passes a true one, and a corrupted one, on real sentences.

    python benchmarks/citations.py xquad.en.json xquad.zh.json

A true answer repeats five sentences that hold figures, each from another paragraph, and cites each. Across
languages, the answer is the translated paragraphs and the findings are the originals.
"""

import json
import random
import re
import sys
from itertools import permutations
from pathlib import Path

from rolecall.citing.answers import AnswerCheck
from rolecall.citing.marks import without_marks
from rolecall.citing.sentences import sentences_in
from rolecall.protocol.evidence import Finding

ANSWERS = 200
SENTENCES = 5
NUMBER = re.compile(r"\d+")


def paragraphs_in(path: str) -> list[str]:
    articles = json.loads(Path(path).read_text("utf-8"))["data"]
    return [without_marks(each["context"]) for article in articles for each in article["paragraphs"]]


def with_figures(paragraph: str) -> list[str]:
    sentences = (paragraph[each.start : each.end].strip() for each in sentences_in(paragraph))
    return [each for each in sentences if NUMBER.search(each)]


def passes(sentences: list[tuple[str, int | None]], quotes: list[str]) -> bool:
    findings = [
        Finding(claim=each, quote=each, source="article.txt", confidence=1, verified=True) for each in quotes
    ]
    answer = "\n\n".join(f"{text} [{number}]" if number else text for text, number in sentences)
    return not AnswerCheck(answer, findings).unsupported


def corrupted(true: list[tuple[str, int | None]], others: list[str], chance: random.Random):
    place = chance.randrange(len(true))
    text, number = true[place]
    figure = chance.choice(list(NUMBER.finditer(text)))
    value = int(figure[0])
    other = chance.choice([value + 1, value + 7, value * 10 + 3, value * 2 + 1])
    wrong = chance.choice(
        [
            [(f"{text[: figure.start()]}{other}{text[figure.end() :]}", number)],
            [(text, chance.choice([each for each in range(1, 10) if each != number]))],
            [(text, number), (chance.choice(others), chance.choice([None, number]))],
        ]
    )
    return [*true[:place], *wrong, *true[place + 1 :]]


def main() -> None:
    corpora = {Path(path).name: paragraphs_in(path) for path in sys.argv[1:]}
    for name, paragraphs in corpora.items():
        pool, true, false = [found for each in paragraphs if (found := with_figures(each))], 0, 0
        for chance in map(random.Random, range(ANSWERS)):
            drawn = [chance.choice(each) for each in chance.sample(pool, 2 * SENTENCES)]
            answer = [(text, number) for number, text in enumerate(drawn[:SENTENCES], 1)]
            true += passes(answer, drawn[:SENTENCES])
            false += passes(corrupted(answer, drawn[SENTENCES:], chance), drawn[:SENTENCES])
        print(f"{name}: {true} of {ANSWERS} true answers pass, and {false} of {ANSWERS} corrupted ones")
    for written, quoted in permutations(corpora, 2):
        pairs = zip(corpora[written], corpora[quoted], strict=True)
        outcomes = [passes([(each, 1)], [quote]) for text, quote in pairs for each in with_figures(text)]
        print(f"{written} citing {quoted}: {sum(outcomes)} of {len(outcomes)} sentences pass")


if __name__ == "__main__":
    main()
