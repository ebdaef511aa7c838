"""Budgets and rate limits for one model call: reserve before it, settle after it.

The accounts live in Redis (see `admit` in store/lua/write.lua), so they hold across all workers.
"""

import random
from typing import Any

from rolecall.config import Settings
from rolecall.config.tables import Price
from rolecall.errors import JobFailed
from rolecall.models.interface import Request, Tokens
from rolecall.models.prices import cost_of, price_of
from rolecall.models.prompt_size import estimate_tokens
from rolecall.protocol.job_spec import JobSpec
from rolecall.runtime.attempt import Attempt

SHORTEST_USEFUL_REPLY = 64
LONGEST_RETRY_AFTER = 600
PACE_MARGIN = 1.04
"""Requests arrive less evenly than they leave, so the pace stays a little under the limit."""
OWN_BUDGET_SPENT = "The job is out of budget"

_JITTER_SECONDS = {"paused": 0.5, "crowded": 3}
_ADVICE = {
    "job tokens": f"{OWN_BUDGET_SPENT}: it has used its tokens. Retry it with a higher --max-tokens.",
    "job cost": f"{OWN_BUDGET_SPENT}: it has reached its cost. Retry it with a higher --max-cost.",
    "day tokens": "The cluster is out of budget for today (UTC): see daily_max_tokens in the settings.",
    "day cost": "The cluster is out of budget for today (UTC): see daily_max_cost in the settings.",
}
_BATCH_ADVICE = "The batch is out of budget. Retry the job with a higher --batch-max-cost."


class CallBudget:
    def __init__(self, attempt: Attempt, settings: Settings, model: str, is_cloud: bool) -> None:
        self._attempt = attempt
        self.model = model
        self._limits = settings.of_model(model)
        self._price = price_of(model, settings, is_cloud)
        self._accounts = _accounts(attempt.message.payload.job, settings)
        self._estimate = 0
        self.cost: float | None = None
        """This is set when the call is settled, if the model's price is known."""

    def reserve(self, request: Request, longest: int) -> int:
        """Waits for the call's turn, and returns the longest reply that can be paid for."""
        if self._price is None and any(account.get("max_cost") for account in self._accounts):
            raise JobFailed(f"A cost cap is set, but the price of {self.model} is unknown. Set its `price`.")
        self._estimate = estimate_tokens(request)
        question, busy_pause, answer, has_said = self._question(longest), 0.02, "", False
        while True:
            self._attempt.check_in()
            answer, detail = self._attempt.lease.request_model_call(question | {"booked": answer == "booked"})
            match answer:
                case "go":
                    return int(detail)
                case "broke":
                    raise JobFailed(_ADVICE.get(detail, _BATCH_ADVICE))
                case "booked":
                    self._attempt.sleep(float(detail))
                case "paused" | "crowded":
                    if not has_said:
                        self._attempt.note("wait", reason=f"Waiting for the rate limit of {self.model}.")
                        self._attempt.checkpoint()
                    has_said = True
                    self._attempt.sleep(float(detail) + random.uniform(0, _JITTER_SECONDS[answer]))
                case _:
                    self._attempt.sleep(random.uniform(busy_pause / 2, busy_pause))
                    busy_pause = min(busy_pause * 1.5, 0.5)

    def settle(self, tokens: Tokens | None, pause: float = 0) -> None:
        """Books what the call used. With no `tokens` it cost nothing. A `pause` holds up every worker."""
        counts, used = {}, 0
        if tokens and tokens.input + tokens.output:  # a request that leaves nothing to decide is not sent
            counts = {"calls": 1, "input": tokens.input, "output": tokens.output}
            counts |= {"cached": tokens.cache_read} if tokens.cache_read else {}
            counts |= {"estimated": 1} if tokens.estimated else {}
            counts |= {} if self._price else {"unpriced": 1}
            used = tokens.input + tokens.output
        self.cost = cost_of(tokens, self._price) if tokens and self._price else None
        per_minute = self._limits.tokens_per_minute
        self._attempt.lease.pending.spent = {
            "model": self.model,
            "accounts": self._accounts,
            "counts": counts,
            "cost": self.cost or 0,
            "delay": max(0, used - self._estimate) * 60 / per_minute if per_minute else 0,
            "pause": min(pause, LONGEST_RETRY_AFTER),
        }

    def _question(self, output: int) -> dict[str, Any]:
        limits, price = self._limits, self._price or Price(input=0, output=0)
        intervals = (
            60 / limits.requests_per_minute if limits.requests_per_minute else 0,
            60 * self._estimate / limits.tokens_per_minute if limits.tokens_per_minute else 0,
        )
        return {
            "model": self.model,
            "accounts": self._accounts,
            "input": self._estimate,
            "output": output,
            "least_output": min(output, SHORTEST_USEFUL_REPLY),
            "input_price": price.input / 1e6,
            "output_price": price.output / 1e6,
            "interval": max(intervals) * PACE_MARGIN,
            "max_in_flight": limits.max_in_flight,
        }


def _accounts(job: JobSpec, settings: Settings) -> list[dict[str, Any]]:
    accounts: list[dict[str, Any]] = [
        {"name": "job", "max_tokens": job.budget.max_tokens, "max_cost": job.budget.max_cost}
    ]
    if job.budget.batch_max_cost:
        accounts.append({"name": f"batch-{job.batch}", "max_cost": job.budget.batch_max_cost})
    if settings.daily_max_cost or settings.daily_max_tokens:
        accounts.append(
            {"name": "day", "max_tokens": settings.daily_max_tokens, "max_cost": settings.daily_max_cost}
        )
    return accounts
