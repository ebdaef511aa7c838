"""The sentences of a report that say what the tests show about a change."""

from collections.abc import Iterator, Sequence

from rolecall.protocol.evidence import Check, DecidingTest

NAMES_SHOWN = 20


def conclusions(check: Check) -> Iterator[str]:
    yield from (f"Check `{run.command}`: {'failed' if run.status else 'passed'}" for run in check.checks)
    yield from check.problems
    if check.deciding:
        shown = "".join(f"\n  - {_described(test)}" for test in check.deciding[:NAMES_SHOWN])
        runs = f"{check.repeats + 1} times" if check.repeats else "once"
        more = "\n  - More are in the result's JSON." if len(check.deciding) > NAMES_SHOWN else ""
        yield f"Deciding tests (failed {runs} without the change, passed {runs} with it):{shown}{more}"
    if check.fails_without_change is False:
        yield check.doubt or "No test fails without the change, so the tests do not verify it."
    yield from (f"Side effect: {effect}" for effect in check.side_effects)
    if check.is_green:
        yield "Your tests passed before the change and still pass, as after a refactor or a change to docs."
    lists: dict[str, Sequence[object]] = {
        "No test exercises": check.unexercised,
        "Not measured, so the tests may not run these": check.unmeasured,
        "Flaky, and so counted neither way": check.flaky,
        "Failed before the change too, and tolerated": check.tolerated,
        "Your tests that were removed": check.removed_tests,
        "Your tests that were added to or changed": check.changed_tests,
        "Your tests and settings were restored first": () if check.problems else check.restored,
    }
    yield from (f"{title}: {', '.join(map(str, items))}" for title, items in lists.items() if items)
    if check.own_tests_only:
        yield "The only tests are the team's own."


def _described(test: DecidingTest) -> str:
    owner = "yours" if test.owner == "user" else "the team's"
    reach = (
        "runs the changed code" if test.runs_change else "whether it runs the changed code was not measured"
    )
    return f"`{test.name}` ({owner}; {reach})"
