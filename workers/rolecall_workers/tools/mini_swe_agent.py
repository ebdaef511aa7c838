"""Runs mini-swe-agent for `rolecall eval`: its loop and prompts, with our model calls and our sandbox."""

import os
import platform
from typing import Any

from rolecall.config import cache_folder
from rolecall.errors import JobFailed
from rolecall.models.interface import Overflow, Reply, Request, UserMessage
from rolecall.runtime.budgets import OWN_BUDGET_SPENT
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import policy_for

# On import it greets the user, and loads a file of keys from its folder of settings.
os.environ["MSWEA_SILENT_STARTUP"] = "1"
os.environ["MSWEA_GLOBAL_CONFIG_DIR"] = str(cache_folder() / "mini-swe-agent")

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.utils import actions_text

STEPS = 100
ACTION = r"```mswea_bash_command\s*\n(.*?)\n```"

Json = dict[str, Any]


def run(context: WorkerContext) -> str:
    config, command = get_config_from_spec("mini_textbased"), test_command(context)
    limits = {"step_limit": context.job.max_steps or STEPS, "cost_limit": 0}
    model, shell = _Model(context, config["model"]), _Shell(context, config["environment"])
    task = context.job.goal + (f"\n\nThe tests run with `{command}`." if command else "")
    try:
        ending = DefaultAgent(model, shell, **config["agent"] | limits).run(task)["exit_status"]
    except Overflow:
        ending = "a full context window"
    except JobFailed as error:
        if not str(error).startswith(OWN_BUDGET_SPENT):
            raise
        ending = "its budget spent"  # what it has made so far is graded, as for any other arm
    return f"mini-swe-agent ended with {ending}."


class _Model:
    """This takes the place of its text-based model, which would call a provider through LiteLLM."""

    def __init__(self, context: WorkerContext, config: Json) -> None:
        self._context, self.config = context, config

    def query(self, messages: list[Json]) -> Json:
        system, *rest = messages
        turns = tuple(
            Reply(text=each["content"]) if each["role"] == "assistant" else UserMessage(each["content"])
            for each in rest
        )
        request = policy_for(self._context).plain_request(Request(system["content"], turns))
        reply = self._context.model.ask_unrecorded(request)
        actions = actions_text.parse_regex_actions(
            reply.text,
            action_regex=ACTION,
            format_error_template=self.config["format_error_template"],
            template_kwargs={"finish_reason": "length" if reply.ending == "cut_off" else "stop"},
        )
        return {"role": "assistant", "content": reply.text, "extra": {"actions": actions}}

    def format_message(self, **message: Any) -> Json:
        return message

    def format_observation_messages(self, _: Json, outputs: list[Json], variables: Json) -> Any:
        return actions_text.format_observation_messages(
            outputs, observation_template=self.config["observation_template"], template_vars=variables
        )

    def get_template_vars(self) -> Json:
        return {}

    def serialize(self) -> Json:
        return {}


class _Shell(LocalEnvironment):  # type: ignore[misc]
    def __init__(self, context: WorkerContext, config: Json) -> None:
        super().__init__(**config)
        self._context = context

    def execute(self, action: Json) -> Json:
        workspace = self._context.workspace
        self._context.attempt.checkpoint()
        outcome = workspace.run(action["command"], self.config.timeout, self.config.env)
        workspace.save()
        output = {
            "output": self._context.redact(outcome.output),
            "returncode": outcome.status,
            "exception_info": f"Stopped at the limit on {outcome.stopped}." if outcome.stopped else "",
        }
        self._check_finished(output)
        return output

    def get_template_vars(self) -> Json:
        """Its own would offer the worker's variables to the prompts, keys among them."""
        return platform.uname()._asdict()
