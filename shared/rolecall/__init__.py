"""Rolecall's public Python interface: the names here, and nothing in the modules below."""

from rolecall.authoring.role import Role
from rolecall.authoring.tools import ToolContext, tool
from rolecall.client import Client
from rolecall.client.asynchronous import AsyncClient, AsyncJob
from rolecall.client.job import Job
from rolecall.client.memory import Notebook
from rolecall.client.options import JobOptions, TestingOptions
from rolecall.client.watches import Watches
from rolecall.errors import InputError, JobEnded, RolecallError, UnknownJob, Unreachable, WaitTimeout
from rolecall.protocol.choices import Candidate, Choice, Disagreement, DroppedTest
from rolecall.protocol.evidence import Check, DecidingTest, Finding, Issue, Lines, SuiteRun, Unsupported
from rolecall.protocol.job_spec import Budget, Mode
from rolecall.protocol.jobs import JobState, Rating, TaskState
from rolecall.protocol.landing import LeftOut
from rolecall.protocol.memories import Entry, Hit
from rolecall.protocol.messages import Event
from rolecall.protocol.plans import Plan, TaskSpec
from rolecall.protocol.streams import Chunk
from rolecall.protocol.views import (
    Awaited,
    ClusterMeasures,
    JobMeasures,
    Measures,
    Process,
    PullRequestLink,
    Queue,
    Queues,
    Result,
    RoleMeasures,
    SetAside,
    TaskResult,
    Usage,
)
from rolecall.protocol.watches import Watch

__all__ = [
    "AsyncClient",
    "AsyncJob",
    "Awaited",
    "Budget",
    "Candidate",
    "Check",
    "Choice",
    "Chunk",
    "Client",
    "ClusterMeasures",
    "DecidingTest",
    "Disagreement",
    "DroppedTest",
    "Entry",
    "Event",
    "Finding",
    "Hit",
    "InputError",
    "Issue",
    "Job",
    "JobEnded",
    "JobMeasures",
    "JobOptions",
    "JobState",
    "LeftOut",
    "Lines",
    "Measures",
    "Mode",
    "Notebook",
    "Plan",
    "Process",
    "PullRequestLink",
    "Queue",
    "Queues",
    "Rating",
    "Result",
    "Role",
    "RoleMeasures",
    "RolecallError",
    "SetAside",
    "SuiteRun",
    "TaskResult",
    "TaskSpec",
    "TaskState",
    "TestingOptions",
    "ToolContext",
    "UnknownJob",
    "Unreachable",
    "Unsupported",
    "Usage",
    "WaitTimeout",
    "Watch",
    "Watches",
    "tool",
]
