"""A batch: many jobs, read from JSON Lines, a spreadsheet's CSV or plain lines, and checked as one."""

import csv
import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from rolecall.client.intake import new_id
from rolecall.client.options import JobOptions, budget_with, check_prices, models_of, submission_for
from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.protocol.jobs import Submission
from rolecall.protocol.roles import RoleCard
from rolecall.text import counted, read_input_file

MAX_JOBS = 100_000
ERRORS_SHOWN = 10
TITLE_ROWS = 20

_FIELDS = {"goal", *JobOptions.__annotations__}
_LISTS = ("docs", "setup_env")
_FENCE = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)
_TOTALS = {"total", "totals", "grand total", "sum", "合计", "总计"}
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Row:
    place: str
    fields: dict[str, Any]


def read_batch(path: Path) -> list[Row]:
    text = _FENCE.sub(r"\n\1", read_input_file(path, "batch file"))
    suffix = path.suffix.lower()
    try:
        if suffix in (".jsonl", ".ndjson", ".json") or re.match(r"\s*(\[\s*)?\{", text):
            return list(_json_rows(text))
        is_table = suffix in (".csv", ".tsv")
        if (rows := _table_rows(text, has_title=is_table)) is not None:
            return rows
        if is_table:
            raise InputError("no row at its top has a column named goal")
    except InputError as error:
        raise InputError(f"Cannot read the batch file {path}: {error}.") from None
    lines = enumerate(text.split("\n"), 1)
    return [Row(f"line {number}", {"goal": line}) for number, line in lines if line.strip()]


def batch_of(
    rows: Sequence[Row],
    defaults: JobOptions,
    max_cost: float | None,
    settings: Settings,
    roles: Mapping[str, RoleCard],
) -> list[Submission]:
    """Checks every row. A `key` among the defaults is the batch's, and goes into each row's."""
    if not 0 < len(rows) <= MAX_JOBS:
        raise InputError(f"The batch has {counted(len(rows), 'job')}. It needs from 1 to {MAX_JOBS:,}.")
    batch = f"b{_digest(defaults['key'])}" if defaults.get("key") else new_id("b")
    submissions, errors = [], []
    alike: Counter[str] = Counter()
    keys: dict[str, str] = {}
    for row in rows:
        fields = {name: value for name, value in row.fields.items() if value not in (None, "")}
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
    """As if every token were the dearest kind. None where a price is unknown."""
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


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:12]


def _json_rows(text: str) -> Iterator[Row]:
    """One object a line, or a list of them, or objects spread over several lines as `jq` prints them."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while start := re.compile(r"\S").search(text, position):
        line += text.count("\n", position, start.start())
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"the JSON that starts on line {line} is not valid ({error})") from None
        items = enumerate(value, 1) if isinstance(value, list) else [(0, value)]
        for number, item in items:
            place = f"item {number}" if number else f"line {line}"
            if not isinstance(item, dict | str):
                raise InputError(f"{place} is not an object with a goal")
            fields = {"goal": item} if isinstance(item, str) else item
            yield Row(place, {_field(name): each for name, each in fields.items()})
        line += text.count("\n", start.start(), position)


def _table_rows(text: str, has_title: bool) -> list[Row] | None:
    """None where there is no header. Only where it `has_title` may anything stand above the header."""
    lines = text.split("\n")
    for skipped, line in enumerate(lines[:TITLE_ROWS]):
        readings = {separator: _cells(line, separator) for separator in _SEPARATORS}
        separator = max(readings, key=lambda each: ("goal" in readings[each], len(readings[each])))
        is_header = has_title or _FIELDS.issuperset(filter(None, readings[separator]))
        if "goal" in readings[separator] and is_header:
            return list(
                _records("\n".join(lines[skipped + 1 :]), readings[separator], separator, skipped + 1)
            )
        if line.strip() and not has_title:
            break
    return None


def _cells(line: str, separator: str) -> list[str]:
    return [
        _field(cell)
        for cell in next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
    ]


def _records(text: str, header: list[str], separator: str, above: int) -> Iterator[Row]:
    if unknown := [name for name in header if name and name not in _FIELDS]:
        raise InputError(f"it has columns that are no job options: {', '.join(unknown)}")
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"it has more than one column named {', '.join(repeated)}")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t", strict=True
    )
    try:
        for number, cells in enumerate(reader, above + 1):
            if len(header) == 1:  # with one column nothing is separated, so a comma is part of the goal
                cells = [", ".join(filter(None, cells))]
            filled = {index: cell.strip() for index, cell in enumerate(cells) if cell.strip()}
            if any(index >= len(header) or not header[index] for index in filled):
                raise InputError(
                    f"row {number} has a cell under no heading. Put text with a {separator!r} in quotes"
                )
            if next(iter(filled.values()), "").lower().rstrip(":") in _TOTALS:
                raise InputError(f"row {number} looks like a total and not like a job. Delete it")
            if filled:
                yield Row(
                    f"row {number}",
                    {header[index]: _value(header[index], cell) for index, cell in filled.items()},
                )
    except csv.Error as error:
        raise InputError(f"line {above + reader.line_num} is not valid CSV ({error})") from None


def _field(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower().lstrip("-"))


def _value(field: str, cell: str) -> Any:
    """Undoes what a spreadsheet does to numbers, where that has one reading."""
    if field in _LISTS:
        return [part.strip() for part in re.split(r"[\n;]", cell) if part.strip()]
    if field == "max_tokens" and re.fullmatch(r"\d{1,3}([,.'\s]\d{3})+", cell):
        return re.sub(r"\D", "", cell)
    if field == "max_cost":
        amount = cell.strip("$ ")
        return amount.replace(",", ".") if re.fullmatch(r"\d+,\d{1,2}", amount) else amount
    return cell
