"""A role is a prompt, some tools, and the shape of what it hands back."""

from dataclasses import dataclass, replace

from rolecall.protocol.roles import RoleCard
from rolecall.runtime.output_schema import OutputSchema
from rolecall_workers.tools.tool import Tool


@dataclass(frozen=True)
class Role:
    prompt: str
    tool_names: tuple[str, ...]
    max_steps: int = 25
    cites: bool = False
    """True if it gives findings, whose quotations are then checked."""
    works_on_a_copy: bool = False
    """True if what it does to the files is thrown away."""
    output: OutputSchema | None = None
    is_stock: bool = True
    """True if it is a built-in role whose prompt, tools and output the settings have left alone."""
    card: RoleCard | None = None
    tools: tuple[Tool, ...] = ()
    """The tools of `tool_names`, once they are loaded."""

    @property
    def runs_commands(self) -> bool:
        return "run_command" in self.tool_names

    def without_output(self) -> "Role":
        """Returns the role for a task whose result is not the role's usual one."""
        return replace(self, output=None)
