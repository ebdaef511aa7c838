"""Checks a job's goal and options, and makes a submission of them."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rolecall.client.json_options import as_json
from rolecall.client.options import LIST_OPTIONS, TESTING_OPTIONS, JobOptions, TestingOptions
from rolecall.client.plan_files import read_plan
from rolecall.client.repository_defaults import with_defaults
from rolecall.client.users import checked_user
from rolecall.config import Settings
from rolecall.errors import InputError
from rolecall.files.checkouts import subfolder_of
from rolecall.files.snapshots import check_exists, is_url
from rolecall.forges import split_issue_url
from rolecall.model_names import LOCAL, check_model_name, is_local
from rolecall.models.local import check_weights, weights_of
from rolecall.paths import expanded
from rolecall.protocol.data import problems
from rolecall.protocol.job_spec import Budget, JobSpec, Submission, Testing
from rolecall.protocol.plans import MAX_TEXT, spelled
from rolecall.protocol.roles import RoleCard, duties_of
from rolecall.text import well_formed

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PRIORITIES = {"low": -1, "normal": 0, "high": 1}


def submission_for(
    goal: str, given: JobOptions, settings: Settings, roles: Mapping[str, RoleCard]
) -> Submission:
    """Leaves out the files, which are uploaded only once all else is known to be right."""
    try:
        options = _options().validate_python(_tidied(_given(dict(given))))
        spec = _spec(_goal(goal or options.get("issue")), with_defaults(options, settings), settings, roles)
    except ValidationError as error:
        raise InputError(f"The job's options are not valid: {problems(error)}.") from None
    plan = read_plan(options["plan"], roles, {}) if "plan" in options else None
    if plan and spec.mode not in ("auto", "plan", "team"):
        raise InputError(f"A plan runs as it is written, so it cannot be combined with the mode {spec.mode}.")
    # A model named for the job outranks those that the settings give to single roles.
    own_models = {name: None if "model" in options else card.model for name, card in roles.items()}
    cards = {name: roles[name].but(model=model and _model(model)) for name, model in own_models.items()}
    duties = duties_of(cards, settings.team.chosen_duties())
    has_criteria = plan and any(task.accept for task in plan.tasks)
    if not duties.review and (spec.mode == "reflect" or spec.panel or has_criteria):
        raise InputError("The job asks for a review, and no role in the settings' [team] is a gate.")
    submission = Submission(spec=spec, plan=plan, roles=cards, duties=duties)
    if spec.budget.max_cost:
        check_prices(submission, settings)
    return submission


def models_of(submission: Submission, settings: Settings | None = None) -> set[str]:
    """Returns the models that the job may call. With `settings`, their fallbacks are included."""
    tasks = submission.plan.tasks if submission.plan else ()
    named = {
        submission.spec.model,
        *(card.model for card in submission.roles.values()),
        *(task.model for task in tasks),
        *submission.spec.candidate_models,
    }
    fallbacks = {settings.of_model(name).fallback for name in named if name and settings}
    return set(filter(None, named | fallbacks))


def budget_with(
    budget: Budget,
    max_tokens: int | None = None,
    max_cost: float | None = None,
    deadline: float | str | None = None,
    batch_max_cost: float | None = None,
) -> Budget:
    seconds = None if deadline is None else seconds_of(deadline, "The deadline")
    changes = {
        "max_tokens": max_tokens,
        "max_cost": max_cost,
        "deadline": seconds,
        "batch_max_cost": batch_max_cost,
    }
    try:
        return Budget(**dict(budget) | _given(changes))
    except ValidationError as error:
        raise InputError(f"The budget is not valid: {problems(error)}.") from None


def testing_with(testing: Testing, changes: TestingOptions, settings: Settings) -> Testing:
    """Returns the way of testing with the given options replaced. An empty command or list clears one."""
    if unknown := [name for name in changes if name not in TESTING_OPTIONS]:
        raise InputError(f"A retry cannot change {unknown[0]}. It can change {', '.join(TESTING_OPTIONS)}.")
    try:
        return _testing(_options().validate_python(_tidied(_given(dict(changes)))), settings, testing)
    except ValidationError as error:
        raise InputError(f"The job's options are not valid: {problems(error)}.") from None


def check_prices(submission: Submission, settings: Settings) -> None:
    from rolecall.models.prices import price_of

    for model in models_of(submission, settings):
        if price_of(model, settings) is None:
            raise InputError(
                f"The price of {model} is unknown, so a cap on cost cannot be kept."
                f' Set `price` under [models."{model}"] in the settings, or use --max-tokens.'
            )


def subfolder_to_send(repo: str | Path | None, settings: Settings) -> str | None:
    """Returns where the project lies in its checkout, if the rest of that is to go with it."""
    if not repo or is_url(str(repo)) or not settings.send_surroundings:
        return None
    return subfolder_of(expanded(repo).resolve())


def seconds_of(duration: float | str, what: str) -> float:
    text = str(duration).strip().lower()
    part = r"(\d+(?:\.\d+)?)\s*([smhd]?)\s*"
    if len(text) > 40 or not re.fullmatch(rf"(?:\d+(?:\.\d+)?\s*[smhd]\s*)*{part}", text):
        raise InputError(f"{what} is not a duration: {duration!r}. Write it like 90s, 15m or 1h30m.")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))


def _spec(goal: str, options: dict[str, Any], settings: Settings, roles: Collection[str]) -> JobSpec:
    _check_places(options)
    if options.get("approve") and options.get("unattended"):
        raise InputError("An unattended job has nobody to approve its plan.")
    role, mode = _role(options, roles), options.get("mode", "auto")
    priority = str(options.get("priority", 0)).strip().lower()
    limits = (options.get(name) for name in ("max_tokens", "max_cost", "deadline"))
    spec = {
        name: options.get(name)
        for name in (
            "panel",
            "approve",
            "unattended",
            "rounds",
            "max_steps",
            "issue",
            "pr",
            "context",
            "output",
        )
    } | {
        "goal": goal,
        "after": options.get("after") or None,
        "mode": "react" if role and mode == "auto" else mode,
        "role": role,
        "model": _model(options.get("model") or settings.model or LOCAL),
        **_candidates(options),
        "repo": str(options["repo"]) if "repo" in options else None,
        "subfolder": subfolder_to_send(options.get("repo"), settings),
        "docs": tuple(map(str, options.get("docs", ()))),
        "testing": _testing(options, settings, Testing()),
        "budget": budget_with(Budget(), *limits),
        "memory": not options.get("no_memory"),
        "user": checked_user(options.get("user")),
        "priority": _PRIORITIES.get(priority, priority),
        "key": options.get("key") or None,
    }
    return JobSpec(**_given(spec))


def _candidates(options: dict[str, Any]) -> dict[str, Any]:
    models = tuple(map(_model, _distinct(options.get("candidate_model", ()))))
    most = options.get("candidates")
    if models and most and most <= len(models):
        raise InputError(
            f"The job has {len(models) + 1} models for its candidates, its own among them,"
            f" so it needs --candidates {len(models) + 1} or more."
        )
    return {"candidates": most, "candidate_models": models}


def _check_places(options: dict[str, Any]) -> None:
    if options.get("repo") == "":
        raise InputError("The repository's name is empty.")
    if "repo" in options:
        check_exists(str(options["repo"]))
    if "issue" in options:
        split_issue_url(options["issue"])
    if options.get("pr") and not options.keys() & {"repo", "issue", "after"}:
        raise InputError("A pull request needs a repository. Name one with --repo or --issue.")
    for source in options.get("docs", ()):
        if not is_url(str(source)) and not expanded(source).exists():
            raise InputError(f"The documents {source} are not a file, a folder or a URL.")


def _role(options: dict[str, Any], roles: Collection[str]) -> str | None:
    if "role" not in options:
        return None
    if (role := spelled(options["role"], roles)) not in roles:
        raise InputError(f"There is no role {role!r}. There are {', '.join(roles)}.")
    if options.get("mode", "auto") not in ("auto", "react", "reflect") or "plan" in options:
        raise InputError("A role can be named only with the modes react and reflect, and without a plan.")
    return role


def _testing(options: dict[str, Any], settings: Settings, before: Testing) -> Testing:
    if keys := ", ".join(sorted(settings.key_variables().intersection(options.get("setup_env", ())))):
        raise InputError(f"{keys} is one of Rolecall's own keys, which never enter a sandbox.")
    timeout = options.get("test_timeout")
    commands = {name: options[name].strip() or None for name in ("test", "setup") if name in options}
    testing = {
        name: options.get(name) for name in ("tolerate_failing", "allow_test_edits", "allow_installs")
    } | {
        "checks": _distinct(options.get("check", before.checks)),
        "setup_env": _distinct(options.get("setup_env", before.setup_env)),
        "network": options.get("allow_network"),
        "timeout": None if timeout is None else seconds_of(timeout, "The test timeout"),
    }
    return Testing(**dict(before) | commands | _given(testing))


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def _tidied(options: dict[str, Any]) -> dict[str, Any]:
    lists = {name: [options[name]] for name in LIST_OPTIONS if isinstance(options.get(name), str | Path)}
    mode = {"mode": options["mode"].strip().lower()} if isinstance(options.get("mode"), str) else {}
    return options | lists | mode | as_json(options)


def _goal(goal: object) -> str:
    if not isinstance(goal, str) or not goal.strip():
        raise InputError("The goal is empty. Say what the team should do.")
    if len(goal) > MAX_TEXT:
        raise InputError(
            f"The goal has {len(goal):,} characters, and the limit is {MAX_TEXT:,}."
            " Put long material in a file."
        )
    return well_formed(goal.strip())


def _model(name: str) -> str:
    name = check_model_name(name)
    if not is_local(name) or name == LOCAL:
        return name
    check_weights(name)
    return f"{LOCAL}:{weights_of(name)}"


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@cache
def _options() -> TypeAdapter[Any]:
    return TypeAdapter(JobOptions)
