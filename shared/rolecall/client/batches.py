"""Checks the rows of a batch as one, and makes them into submissions."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import cast

from rolecall.client.batch_files import FIELDS, Row
from rolecall.client.json_options import is_option
from rolecall.client.options import JobOptions
from rolecall.client.submissions import budget_with, check_prices, models_of, submission_for
from rolecall.client.uploads import new_id
from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.protocol.job_spec import Submission
from rolecall.protocol.roles import RoleCard
from rolecall.tables import field_name
from rolecall.text import counted, one_line

MAX_JOBS = 100_000
ERRORS_SHOWN = 10

_SYNONYMS = {"repository": "repo", "documents": "docs", "test_command": "test", "batch_max_cost": "max_cost"}
_NOT_EVERYDAY = FIELDS - {"context", "output", "user"}
"""A column such as content or outputs is the user's own, and no misspelling."""

log = logging.getLogger("rolecall")


def batch_of(
    rows: Sequence[Row],
    defaults: JobOptions,
    max_cost: float | None,
    settings: Settings,
    roles: Mapping[str, RoleCard],
    is_job: Callable[[str], bool] = lambda _: False,
) -> list[Submission]:
    """Checks every row. A `key` among the defaults is the batch's, and goes into each row's."""
    if not 0 < len(rows) <= MAX_JOBS:
        raise InputError(f"The batch has {counted(len(rows), 'job')}. It needs from 1 to {MAX_JOBS:,}.")
    batch = f"b{_digest(defaults['key'])}" if defaults.get("key") else new_id("b")
    submissions, errors = [], []
    _check_field_names(rows)
    alike: Counter[str] = Counter()
    keys: dict[str, str] = {}
    for row in rows:
        fields = {
            name: value
            for name, value in row.fields.items()
            if _is_field(name, value) and value not in (None, "")
        }
        alike[content := _digest(fields)] += 1
        goal = fields.pop("goal", "")
        own_key = {"key": f"{defaults['key']}/{content}-{alike[content]}"} if defaults.get("key") else {}
        try:
            submission = submission_for(
                goal, cast(JobOptions, {**defaults, **own_key, **fields}), settings, roles
            )
            spec = submission.spec
            if spec.key and keys.setdefault(spec.key, row.place) != row.place:
                raise InputError(f"The key {spec.key!r} is also that of {keys[spec.key]}.")
            if max_cost is not None:
                check_prices(submission, settings)
        except InputError as error:
            errors.append(f"{row.place}: {error}")
            continue
        budget = budget_with(spec.budget, batch_max_cost=max_cost)
        submissions.append(submission.but(spec=spec.but(batch=batch, budget=budget)))
    errors = errors or list(_faults_of_followers(rows, submissions, cache(is_job)))
    if errors:
        more = [f"and {len(errors) - ERRORS_SHOWN:,} more"] if len(errors) > ERRORS_SHOWN else []
        raise InputError(
            "\n  ".join(
                [
                    f"Nothing was submitted, for faults in {counted(len(errors), 'row')}:",
                    *errors[:ERRORS_SHOWN],
                    *more,
                ]
            )
        )
    return submissions


def highest_cost(submissions: Sequence[Submission], settings: Settings) -> float | None:
    """Returns the cost if every token were of the dearest kind, or None if a price is unknown."""
    from rolecall.models.interface import Tokens
    from rolecall.models.prices import cost_of, price_of

    total = 0.0
    for submission in submissions:
        budget, costs = submission.spec.budget, []
        for model in models_of(submission, settings):
            if (price := price_of(model, settings)) is None:
                return None
            tokens = budget.max_tokens
            long_prompt = cost_of(Tokens(input=tokens), price)
            costs += [
                cost_of(Tokens(input=tokens, cache_write=tokens), price),
                cost_of(Tokens(input=tokens, output=tokens), price) - long_prompt,
            ]
        total += min(max(costs), budget.max_cost or max(costs))
    return min(total, submissions[0].spec.budget.batch_max_cost or total)


def _faults_of_followers(
    rows: Sequence[Row], submissions: Sequence[Submission], is_job: Callable[[str], bool]
) -> Iterator[str]:
    """A row's `after` is the key of any other row, or else the id of a job."""
    specs = [(row.place, each.spec) for row, each in zip(rows, submissions, strict=True)]
    places = {spec.key: place for place, spec in specs if spec.key}
    for place, spec in specs:
        if spec.after and spec.after not in places and not is_job(spec.after):
            yield f"{place}: `after` is {spec.after!r}, which is neither the key of a row nor a job's id."
    try:
        TopologicalSorter({spec.key: [spec.after] for _, spec in specs if spec.key and spec.after}).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        path = one_line(" after ".join(map(repr, circle)), 300)
        yield f"{places[circle[0]]}: it would wait for itself ({path}). Remove one `after`."


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]


def _is_field(name: str, value: object) -> bool:
    return name in FIELDS and is_option(name, value)


def _check_field_names(rows: Sequence[Row]) -> None:
    """Names the fields that are the user's own in a warning. A misspelt option is an error."""
    cells = ((row.place, *cell) for row in reversed(rows) for cell in row.fields.items())
    own = {
        name: place
        for place, name, value in cells
        if name not in FIELDS or (value and not is_option(name, value))
    }
    for name, place in own.items():
        word = field_name(str(name)).partition("(")[0]  # a heading may end in a unit
        swapped = [field for field in _NOT_EVERYDAY if sorted(field) == sorted(word)]
        if meant := swapped or get_close_matches(word, [*_NOT_EVERYDAY, *_SYNONYMS], 1, 0.8):
            raise InputError(
                f"Nothing was submitted: {name!r} in {place} is not a job option."
                f" Did you mean {_SYNONYMS.get(meant[0], meant[0])}? If the column is your own, rename it."
            )
    if own:
        log.warning(
            "Ignored, since they are not job options: %s.", one_line(", ".join(sorted(map(str, own))), 300)
        )
