"""Runs commands that nobody has vetted. docs/sandbox.md states what they can and cannot do."""

from rolecall_workers.sandbox.choice import open_sandbox
from rolecall_workers.sandbox.interface import Command, Limits, Outcome
from rolecall_workers.sandbox.running import Sandbox

__all__ = ["Command", "Limits", "Outcome", "Sandbox", "open_sandbox"]
