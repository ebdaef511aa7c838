"""Files of cases, as their publishers write them and as people save them."""

import gzip
import json

import pytest

from rolecall import InputError
from rolecall_manager.evals.cases import Case, Selection
from rolecall_manager.evals.reading import read_cases
from support.benchmark_rows import hotpot, human_eval, mbpp

QUESTIONS = [("a", "Which version, exactly?", ("1.10",)), ("b", "开门了吗?", ("no", "没有"))]
SAVED = {
    "plain.csv": 'id,question,answer\na,"Which version, exactly?",1.10\nb,开门了吗?,"no\n没有"\n',
    "titled.csv": (
        'Cases\n\n ID ;Question;Answer;\n;;\na;Which version, exactly?;1.10;\nb;开门了吗?;"no\n没有";\n'
    ),
    "tabs.tsv": 'id\tgoal\tanswers\na\tWhich version, exactly?\t1.10\nb\t开门了吗?\t"no\n没有"\n',
    "list.yaml": (
        "cases:\n- id: a\n  Question: Which version, exactly?\n  answer: 1.10\n  docs: null\n"
        "- {id: b, goal: '开门了吗?', answer: [no, 没有]}\n"
    ),
    "lines.jsonl": (
        '{"id": "a", "question": "Which version, exactly?", "answer": 1.10, "docs": null}\n\n'
        '{"id": "b", "question": "开门了吗?", "answer": ["no", "没有"]}'
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("name", SAVED)
def test_own_cases_are_the_same_however_they_were_saved(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(SAVED[name].replace("\n", "\r\n").encode(encoding))
    assert [(case.id, case.goal, case.answers) for case in read_cases(tmp_path / name)] == QUESTIONS


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.yaml", "", "has 0 cases"),
        ("a.yaml", "- goal: Fix it.", "case 1: Give it either the `answer`"),
        ("a.yaml", "- {goal: Why, answer: x, anser: y}", "anser: unknown field"),
        ("a.yaml", "- goal: Why\n  answer: x\n  goal: How", "the field goal twice"),
        ("a.yaml", "- {goal: Why, answer: x}\n- {goal: Why, answer: y}", "case 2: An earlier case is also"),
        ("a.yaml", "- {goal: Fix, hidden: gone.py, hidden_test: pytest}", "There is no gone.py"),
        ("a.yaml", "- {goal: Fix, hidden: a.yaml, test: pytest}", "together with `hidden_test`"),
        ("a.yaml", "- {goal: Fix, hidden: ., repo: ., hidden_test: x}", "hold the whole repository"),
        ("a.yaml", "- Why?", "case 1 has no named fields"),
        ("a.json", '{"goal": "Why"}\n{"goal": ', "line 2"),
        ("a.json", "[" * 100_000, "recursion"),
        ("a.csv", "question,answer\nWhy, or how?,x", "row 2 has a cell under no heading"),
        ("a.csv", "Why?,x", "named goal or question"),
        ("a.jsonl.gz", "{}", "Cannot unpack"),
        ("a.json", json.dumps(mbpp(code="def (")), "not valid Python"),
        ("a.json", json.dumps({**hotpot(), "answer": None}), "case 1: answer"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, name, content, complaint):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=complaint):
        read_cases(tmp_path / name)


def test_an_answer_of_true_or_false_in_json_is_text_too(cases_file):
    assert read_cases(cases_file({"question": "Is it so?", "answer": False}))[0].answers == ("false",)


def test_a_packed_file_is_held_to_the_limit_on_size(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b" " * (65 << 20), compresslevel=1))
    with pytest.raises(InputError, match="limit of 64 MB"):
        read_cases(tmp_path / "a.jsonl.gz")


def test_hidden_files_keep_their_place_in_the_repository_or_go_to_its_top(tmp_path, cases_file):
    for path in ("repo/tests/test_a.py", "over/tests/test_b.py", "over/__pycache__/b.pyc", "else/test_c.py"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).touch()
    hidden = ["repo/tests", "over", "else/test_c.py"]
    [case] = read_cases(
        cases_file({"goal": "Fix.", "repo": "repo", "hidden": hidden, "hidden_test": "pytest"})
    )
    assert list(case.hidden) == ["tests/test_a.py", "tests/test_b.py", "test_c.py"]


def test_both_forms_of_mbpp_give_the_same_case(cases_file, tmp_path):
    full = mbpp()
    sanitized = {name: full[name] for name in ("task_id", "code", "test_list")}
    (tmp_path / "s.json").write_text(json.dumps([sanitized | {"prompt": full["text"], "test_imports": []}]))
    assert read_cases(tmp_path / "s.json") == read_cases(cases_file(full))


def test_an_mbpp_test_imports_what_it_uses_and_is_not_mistaken_for_the_function(cases_file):
    row = mbpp(
        code="import sys\nimport re\nclass Node: pass\ndef helper(): pass\ndef test_size(node): pass",
        test_setup_code="root = Node()\r\n",
        test_list=["assert test_size(root) == sys.getsizeof(root)", "assert helper()"],
    )
    assert read_cases(cases_file(row))[0].files["test_solution.py"] == (
        "import sys\n\nfrom solution import Node, test_size\n\ntest_size.__test__ = False\n\n\n"
        "def test_example():\n    root = Node()\n    assert test_size(root) == sys.getsizeof(root)\n"
    )


def test_human_eval_shows_the_prompt_and_nothing_else(cases_file):
    [case] = read_cases(cases_file(human_eval()))
    assert case.files == {"solution.py": human_eval()["prompt"]}
    assert "The inverse of square." in case.goal


def test_both_forms_of_hotpot_give_the_same_case(cases_file):
    row = hotpot()
    [case] = read_cases(cases_file(row))
    titles, sentences = zip(*row["context"], strict=True)
    row |= {"id": row.pop("_id"), "context": {"title": titles, "sentences": sentences}}
    assert read_cases(cases_file(row)) == [case]
    assert case.paragraphs["Ada Quill"] == "Ada Quill is a poet. She was born in Marlow Green."


def test_mbpp_is_split_by_task_id(cases_file):
    cases = read_cases(cases_file(*map(mbpp, (10, 11, 510, 511, 600, 601))))
    splits = {
        name: [case.id for case in Selection(name).of(cases)] for name in ("prompt", "Test", "validation")
    }
    assert splits == {"prompt": ["10"], "Test": ["11", "510"], "validation": ["511", "600"]}
    with pytest.raises(InputError, match="It has prompt, test, validation, train"):
        Selection("dev").of(cases)


def test_a_sample_depends_on_its_seed_alone_and_a_larger_one_extends_it():
    cases = [Case(str(number), "Why?") for number in range(100)]
    assert (
        Selection(sample=30).of(cases)[:10]
        == Selection(sample=10).of(cases[::-1])
        != Selection(sample=10, seed=1).of(cases)
    )
    assert Selection(limit=3).of(cases) == cases[:3]
    assert Selection(ids=["7", "3"]).of(cases) == [cases[7], cases[3]]
    with pytest.raises(InputError, match="cannot be drawn from 100"):
        Selection(sample=101).of(cases)
