"""Each citation of an answer must exist, and each figure must stand in what it cites or follow from it."""

import random
import re

import pytest

from rolecall.citing.answers import AnswerCheck
from rolecall.citing.figures import missing_figures
from rolecall.citing.marks import renumbered
from rolecall.protocol.evidence import Finding


def found(*quotes):
    return [
        Finding(
            claim=each, quote=each, source="report-2023.pdf", date="2024-03-14", confidence=1, verified=True
        )
        for each in quotes
    ]


FINDINGS = found(
    "The airline has 12,400 employees.",
    "Revenue rose from $80 million in 2022 to $92 million in 2023.",
    "The fee is due annually on February 15.",
    "It flies 73 airplanes and leases 12 more.",
    "California | 98 452 | 41 181",
)


@pytest.mark.parametrize(
    "answer",
    [
        "It has 12,400 employees [1] and 73 airplanes [4].",
        "It has about 12,000 employees. [1]",
        "Revenue grew by 15% [2], or by $12 million [2].",
        "It has 85 airplanes in total [4].",
        "That is 170 employees per airplane [1, 4].",
        "费用于每年2月15日到期[3]。收入为9200万美元【2】。",
        "California had 41,181 checks [5].",
        "Revenue was **$92** million, or $92M, or 92 Millionen, in FY23 [2].",
        "Revenue went from 80 to 92 million in 2022–23 [2].",
        "| Revenue ($M) | 2022 | 2023 | Change |\n| - | - | - | - |\n| All | 80 | 92 | +15% [2] |",
        "| # | What |\n| - | - |\n| 7 | 73 airplanes [4] |",
        "It has 85 (73 + 12) [4], and over 10,000 employees [1].",
        "Revenue climbed 15% [2]. It improved by $12 million [2, p. 7].",
        "### Part 3\n\n**6. Staff.** Per [1], it has 12,400 employees, and per [4], 73 airplanes in Q3.",
        "Die Firma hat 12.400 Mitarbeiter [1].",
        "The documents give no figure for 2019.",
        "# Results for 2023\n\n1. See page 7 of report-2023.pdf [2].\n\n```python\nx = a[9] * 99\n```",
        "| What | Count |\n| --- | --- |\n| Employees | 12,400 [1] |\n| Airplanes | 73 [4] |",
    ],
)
def test_a_true_answer_passes(answer):
    assert AnswerCheck(answer, FINDINGS, goal="How was 2019?").unsupported == []


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ("It has 9,999 employees [1].", "9,999"),
        ("It has 730 airplanes [4].", "730"),
        ("It is an airline [9].", "no finding [9]"),
        ("It has 73 airplanes [1].", "73"),
        ("It has 12,400 employees [4] and 73 airplanes [1].", "The citation after 12,400"),
        ("Revenue was $92 billion [2].", "92"),
        ("Revenue fell by 15% [2].", "15"),
        ("Revenue grew by -15% [2].", "15"),
        *(
            (f"Revenue was {wrong} [2].", "92")
            for wrong in ("$92bn", "$92k", "92 Mrd", "**92** billion", "$92")
        ),
        ("It has more than 100 airplanes [4].", "100"),
        ("It has fewer than 10,000 employees [1].", "10,000"),
        ("It flies 61 airplanes and leases 12 more [4].", "61"),
        ("California had 181 checks [5].", "181"),
        ("It has 73 012 airplanes [4].", "73 012"),
        ("It has 3 hubs [1].", "3"),
        ("## 99 airplanes", "99"),
        ("On the balance sheet 950 million is owed [2].", "950"),
        ("```\nPilots 9,999 [1]", "9,999"),
        ("It has 85 airplanes [4].", "85"),
        ("费用于每年3月15日到期[3]。", "3"),
        ("It is an airline [1].\n\nThe boss earns 73 dollars.", "73"),
    ],
)
def test_a_false_answer_is_marked(answer, problem):
    check = AnswerCheck(f"All is well.\n\n{answer}", FINDINGS)
    [wrong] = check.unsupported
    assert problem in wrong.problem
    assert check.marked() == f"All is well.\n\n{answer} **[unverified]**"


def test_a_quotations_words_with_another_of_its_figures_are_marked():
    findings = found("The north plant makes 40 engines a day, and the south plant makes 65 gearboxes.")
    [wrong] = AnswerCheck("The north plant makes 65 engines a day [1].", findings).unsupported
    assert "40 in place of 65" in wrong.problem


def test_a_short_source_name_hides_no_part_of_a_word():
    quote = "It has 30 to 50 thousand inhabitants."
    finding = Finding(claim=quote, quote=quote, source="a", confidence=1, verified=True)
    assert AnswerCheck("It has 30 to 50 thousand inhabitants [1].", [finding]).unsupported == []


def test_a_rows_mark_is_in_a_cell_that_is_shown():
    marked = AnswerCheck("| A | B |\n| - | - |\n| x | 730 | [4] |", FINDINGS).marked()
    assert marked.endswith("| x **[unverified]** | 730 | [4] |")


def test_among_many_figures_few_random_percentages_pass():
    row = found("Trips were 410, 523, 377, 601, 458, 290, 734 and 655.")
    assert sum(not AnswerCheck(f"Total traffic rose {n}% [1].", row).unsupported for n in range(1, 100)) <= 5


def test_a_reply_that_loops_is_one_problem():
    [wrong] = AnswerCheck(
        f"The ids are {', '.join(map(str, range(100, 40_000, 7)))} [1].", FINDINGS
    ).unsupported
    assert len(wrong.problem) < 400


def test_a_finding_that_failed_its_check_supports_nothing():
    assert AnswerCheck("It has 12,400 employees [1].", [FINDINGS[0].but(verified=False)]).unsupported


@pytest.mark.parametrize(
    ("claim", "quote"),
    [
        ("每年2月15日", "annually on February 15"),
        ("41,181", "41 181"),
        ("41 181", "41,181"),
        ("3.86", "mean 3.857142"),
        ("fell by 5.2%", "-5.2%"),
        ("-1,234", "(1,234)"),
        ("$4,512 million", "(in millions) 4,512"),
        ("1.5 billion", "1,5 Mrd."),
        ("7 ships", "seven ships"),
        ("20世纪70年代", "the 1970s"),
        ("the 1970s", "20世纪70年代"),
        ("100万", "one million"),
    ],
)
def test_one_figure_written_in_two_ways_is_no_alarm(claim, quote):
    assert missing_figures(claim, quote) == []


def test_a_chapters_citations_take_the_reports_numbers_and_a_wrong_one_stays_wrong():
    assert (
        renumbered("A [1]. B [1-2]. C [3]. `x[1]`", FINDINGS[3:], FINDINGS)
        == "A [4]. B [4, 5]. C [?]. `x[1]`"
    )


SUBJECTS = ["employees", "airplanes", "stations", "patents", "customers", "routes", "trucks", "branches"]
FORMS = [
    "It has {n:,} {what} [{k}].",
    "Its {what} number {n}. [{k}]",
    "- **{what}**: {n:,} [{k}]",
    "| {what} | {n:,} [{k}] |",
    "它有{n}个{what}[{k}]。",
]


def true_answer(chance):
    subjects, counts = (
        chance.sample(SUBJECTS, 4),
        chance.sample(range(11, chance.choice([99, 900, 90_000])), 4),
    )
    findings = found(
        *(f"The firm counted {n:,} {what} last year." for n, what in zip(counts, subjects, strict=True))
    )
    form = chance.choice(FORMS)
    lines = [
        form.format(n=n, what=what, k=k) for k, (n, what) in enumerate(zip(counts, subjects, strict=True), 1)
    ]
    lines.append(f"Together, {subjects[0]} and {subjects[1]} come to {counts[0] + counts[1]:,} [1, 2].")
    return lines, findings


def corrupted(lines, chance):
    place = chance.randrange(4)
    line = lines[place]
    figure = re.search(r"\d[\d,]*\d", line)[0]
    value = int(figure.replace(",", ""))
    wrong = chance.choice(
        [
            line.replace(figure, f"{chance.choice([value * 10, value + 1, value - 3, value * 2]):,}", 1),
            line.replace(f"[{place + 1}]", f"[{chance.choice([9, (place + 1) % 4 + 1])}]"),
            f"{line}\nIt opened {chance.randrange(100_000, 999_999):,} shops{chance.choice(['', ' [1]'])}.",
        ]
    )
    return [*lines[:place], wrong, *lines[place + 1 :]]


def test_of_200_seeded_answers_each_true_one_passes_and_no_corruption_does():
    for chance in map(random.Random, range(200)):
        lines, findings = true_answer(chance)
        assert AnswerCheck("\n".join(lines), findings).unsupported == []
        wrong = "\n".join(corrupted(lines, chance))
        assert AnswerCheck(wrong, findings).unsupported, wrong
