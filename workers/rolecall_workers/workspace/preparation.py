"""Brings a task's folder up to date with its commit: the dependencies that it names, and its own build."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from rolecall.files.repository import Blob
from rolecall.runtime.context import TaskContext
from rolecall.text import clip, one_line
from rolecall_workers.sandbox import Outcome
from rolecall_workers.workspace.dependencies import DependencyChange
from rolecall_workers.workspace.folders import Folder
from rolecall_workers.workspace.setup import (
    Installed,
    SetupFailed,
    build_in,
    check_out_surroundings,
    set_up_once,
    setup_command,
)

_NOT_REBUILT = (
    "[Setup built {} from files that have changed, and cannot run without network, so that was removed."
    " If the tests need it, the test command has to build it.]"
)
_NOT_INSTALLED = "[The changed dependencies were not installed, since the user has not allowed that.]"


@dataclass
class Preparation:
    """Call `before_checkout` on an empty folder, put the commit's files there, and call `after_checkout`."""

    context: TaskContext
    folder: Folder
    commit: str
    installed: Installed = field(default_factory=Installed)
    manifests: Mapping[str, Blob | None] = field(default_factory=dict)
    """The changed manifests that setup was run on."""
    failure: str | None = None
    """Says why the commit could not be installed or built. No test run of it can pass."""
    _notes: list[str] = field(default_factory=list)
    _rebuild: str | None = None

    def before_checkout(self) -> None:
        """This comes first, while no symlink of an agent's making is there to be written through."""
        has_setup = bool(setup_command(self.context))
        if has_setup and (change := DependencyChange.of(self.context, self.commit)):
            self.manifests = change.allowed_manifests()
            self._notes += [] if self.manifests else [_NOT_INSTALLED]
        try:
            setup = set_up_once(self.context, self.manifests)
        except SetupFailed as error:
            if not self.manifests:
                raise
            self.failure = f"The changed dependencies could not be installed. {error}"
            setup = set_up_once(self.context, {})
        setup.copy_to(self.folder)
        self.installed = setup.installed
        if not has_setup:
            check_out_surroundings(self.context, self.folder)
        self._remove_stale_build()

    def after_checkout(self) -> None:
        if self._rebuild and not self.failure:
            outcome = build_in(self.folder, self.context, self._rebuild)
            if outcome.status:
                self.failure = f"The setup's build fails on the changed files:\n{clip(outcome.output, 6000)}"

    def explained(self, outcome: Outcome) -> Outcome:
        """Adds to the output of a failed command what may have been missing."""
        if not outcome.status or not self._notes:
            return outcome
        return replace(outcome, output="\n".join([outcome.output.rstrip("\n"), *self._notes]))

    def _remove_stale_build(self) -> None:
        build, history = self.installed.build, self.context.history
        is_changed = self.commit != history.base
        if build.command:
            if is_changed or build.rewrites_files:
                self.folder.remove(build.products)
                self._rebuild = build.command
        elif build.products and is_changed:
            changed = history.repository.changes(history.base, history.fetch(self.commit))
            if not build.inputs.isdisjoint(changed.keys() - self.manifests.keys()):
                self.folder.remove(build.products)
                names = ", ".join(path.rpartition("/")[2] for path in build.products)
                self._notes.append(_NOT_REBUILT.format(one_line(names, 200)))
