"""Old and new behaviour are compared on the tests' own calls, and on variations of them."""

import ast
import json
import subprocess
import sys
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall.protocol.choices import Candidate
from rolecall_workers.checks.behaviour.calls import Call, with_variations
from rolecall_workers.checks.behaviour.differences import Seen, agreement, disagreements, side_effects
from rolecall_workers.checks.coverage.measurement import pieces_of
from rolecall_workers.checks.coverage.traces import Tracer
from rolecall_workers.choosing.ranking import finalists, ranked, reason_for
from support.scripts import project


@pytest.fixture
def observe(tmp_path):
    """Runs the probe on `def f(xs): BODY`. The calls in `asked` are those of a test that failed before."""

    def observe(body, kept="f([3, 1, 2])", asked="f([4, 1, 2, 8])"):
        calls = with_variations([Call("src/m.py", "m", kept), Call("src/m.py", "m", asked, True)])
        project(tmp_path, {"src/m.py": f"def f(xs):\n    {body}\n"}, commit=False)
        (tmp_path / "probe.py").write_bytes(
            (files("rolecall_workers.checks.behaviour") / "probe.py").read_bytes()
        )
        (tmp_path / "calls.json").write_text(json.dumps([[c.import_root, c.module, c.source] for c in calls]))
        subprocess.run([sys.executable, "-SB", "probe.py"], cwd=tmp_path, check=True)
        lines = zip(calls, (tmp_path / "seen").read_text().splitlines(), strict=False)
        return {call: Seen.model_validate_json(line) for call, line in lines if line != "null"}

    return observe


OLD = "return sorted(xs)[:3]"


@pytest.mark.parametrize(
    ("old", "new", "effect"),
    [
        (OLD, "return sorted(xs)[:4]", None),
        (OLD, "xs.sort(); return xs[:4]", "now changes its argument `xs`"),
        (
            OLD,
            "return sorted(xs)[:4] if xs[0] else []",
            "`f([])` in src/m.py now raises IndexError, where it returned []",
        ),
        (OLD, "return sorted(xs)[:4] or None", "now returns the type NoneType, where it returned list"),
        (OLD, "return sorted(xs) if len(xs) < 4 else int('x')", None),
        (OLD, "return sorted(xs) if len(xs) < 4 else tuple(xs)", None),
        ("xs.sort(); return xs[:3]", "xs.sort(); return xs[:4]", None),
        ("return sum(xs) // 1", "return sum(xs) / 1", None),
        ("pass", "xs.append(1)", None),
        ("return xs[0]", "return min(xs[:1])", None),
        ("pass", "return xs[0]", None),
        (OLD, "import random; return [random.random()]", None),
    ],
)
def test_only_what_no_test_asks_for_is_a_side_effect(observe, old, new, effect):
    found = side_effects(observe(old), observe(new))
    assert [effect in each for each in found] == ([True] if effect else [])


def test_a_call_that_never_ends_costs_only_itself(observe):
    seen = observe("return len(xs) or sum(1 for _ in iter(int, 1))")
    assert len(seen) == len(observe("return 0")) - 1


def test_versions_that_differ_are_told_apart_by_a_call_that_all_accept(observe):
    bodies = {"a": "return max(xs)", "b": "return sorted(xs)[-1] * 1.0", "c": "return max(xs[:1] + xs[-1:])"}
    behaviours = {name: observe(body) for name, body in bodies.items()}
    shares, [split] = agreement(behaviours), disagreements(behaviours)
    assert shares["a"] == shares["b"] > shares["c"]
    assert (
        split.outcomes["a"] == split.outcomes["b"] == f"returns {max(ast.literal_eval(split.subject[2:-1]))}"
    )


def test_the_tracer_records_the_outermost_calls_that_reach_a_changed_line(tmp_path):
    old = (
        "import functools\ndef _step(n):\n    return 0\n"
        "def total(n, seen=object(), *more, by=1, **rest):\n    return _step(n) + (n and total(n - 1))\n"
        "def other(n):\n    return n\n"
        "class Box:\n    def size(self):\n        return _step(1)\n"
    )
    new = old.replace("return 0", "return n")
    use = (
        "import m; m.total(2); m.total(1, 0, [3], by=2, z='a\\tb'); m.total(1, m); m.other(1); m.Box().size()"
    )
    work = project(tmp_path / "work", {"m.py": new, "use.py": use}, commit=False)
    tracer = Tracer({"m.py": pieces_of("m.py", old, new)})
    with tracer.watch(tmp_path, work) as prelude:
        subprocess.run(["bash", "-c", f"{prelude}{sys.executable} use.py"], cwd=work, check=True)
    assert {source for _, _, source, _ in tracer.trace.calls()} == {
        "total(2)",
        "total(1, 0, [3], by=2, z='a\\tb')",
    }


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e99, 1e99) | st.text(max_size=8)
_LITERALS = st.recursive(
    _SCALARS | st.sets(st.integers(), max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(st.lists(_LITERALS, max_size=3))
def test_variations_keep_each_arguments_type_and_are_the_same_every_time(arguments):
    seed = Call("m.py", "m", f"f({', '.join(map(repr, arguments))})")
    calls = with_variations([seed])
    assert calls == with_variations([seed])
    for call in calls:
        given_now = [ast.literal_eval(each) for each in ast.parse(call.source, mode="eval").body.args]
        assert list(map(type, given_now)) == list(map(type, arguments))


@pytest.mark.parametrize(
    "forged", ["import os", "f(open('x'))", "f({[]: 1})", "f(**{})", "(" * 500, "a.b(1)"]
)
def test_a_trace_that_holds_anything_but_a_call_with_literals_gives_no_call(forged):
    assert with_variations([Call("m.py", "m", forged)]) == []


def row(task, **fields):
    return Candidate(**{"task": task, "model": "m", "commit": task, "lines": 5} | fields)


@pytest.mark.parametrize(
    ("best", "others", "reason"),
    [
        ({"failed": ("a", "b"), "lines": 90}, [{"problems": ("Failed.",)}], "passes the project's tests"),
        ({"problems": ("Failed.",), "failures": 1}, [{"problems": ("Failed.",), "failures": 2}], "fewest"),
        ({"side_effects": ("Sorts.",)}, [{"failed": ("a",)}] * 3, "most blind tests"),
        ({"is_proven": True, "side_effects": ("Sorts.",)}, [{}], "a test fails without it"),
        ({"lines": 90}, [{"side_effects": ("Sorts.",), "agreement": 1}], "no side effects"),
        ({"agreement": 0.8, "lines": 90}, [{"agreement": 0.5}], "agree most"),
        ({"lines": 2}, [{}, {"lines": 1, "left_out": "Failed."}], "smallest"),
        ({}, [{"commit": None, "lines": 0}], "more than tests"),
    ],
)
def test_each_criterion_outranks_those_after_it(best, others, reason):
    ranking = ranked([*(row(str(number), **each) for number, each in enumerate(others)), row("best", **best)])
    assert ranking[0].task == "best"
    assert reason in reason_for(ranking)


def test_identical_candidates_count_once_in_an_agreement():
    copies = [row("a", failed=("x",)), *(row(name, failed=("x",), same_as="a") for name in "bc")]
    ranking = ranked([*copies, row("d", failed=("y",), lines=7), row("e", failed=("y",), lines=6)])
    assert [each.task for each in finalists(ranking)] == ["e", "d", "a"]
