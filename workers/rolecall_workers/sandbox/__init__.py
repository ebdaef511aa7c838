"""Runs commands that nobody has vetted. docs/sandbox.md states what they can and cannot do."""

from rolecall_workers.sandbox.choice import has_overlays, open_sandbox
from rolecall_workers.sandbox.interface import Command, Limits, Outcome, Overlay
from rolecall_workers.sandbox.running import Sandbox

__all__ = ["Command", "Limits", "Outcome", "Overlay", "Sandbox", "has_overlays", "open_sandbox"]
