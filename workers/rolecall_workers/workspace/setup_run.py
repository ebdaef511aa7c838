"""Runs a setup, and records what it installed, built and read."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from rolecall.errors import JobFailed
from rolecall.files.cache import remove_folder, size_of
from rolecall.files.history import History
from rolecall.runtime.context import TaskContext
from rolecall.text import clip, decode
from rolecall_workers.sandbox import Outcome
from rolecall_workers.workspace import builds, manifests, python_environments
from rolecall_workers.workspace.builds import Build, FileUse
from rolecall_workers.workspace.folders import Folder, check_disk_after, run_in, task_folder
from rolecall_workers.workspace.installation import Inputs, Installed, named_in
from rolecall_workers.workspace.package_managers import CONFIGURE
from rolecall_workers.workspace.relocation import copy_relocated, copy_tree, files_naming
from rolecall_workers.workspace.scanning import folders_of

SETUP_SECONDS = 1800
SHARED_BYTES = 2**20
"""A folder of dependencies that is smaller than this is simply copied."""

_DOWNLOAD_CACHES = ("home/.cache/uv", "home/.npm", "home/wheels")
# Setup has no tags for setuptools-scm to ask.
_PRETEND_VERSION = {"SETUPTOOLS_SCM_PRETEND_VERSION": "999.0.0"}
_MISSING_PROGRAM = "Install that program on the workers' PATH, or name another command with --setup."


class SetupFailed(JobFailed):
    """The setup command ended with an error, or left something that cannot be used."""


def check_out_surroundings(context: TaskContext, folder: Folder) -> None:
    if commit := context.job.surroundings:
        history = History(commit, context.store.blobs, context.attempt.attachment)
        history.repository.check_out(commit, folder.checkout)


def build_in(folder: Folder, context: TaskContext, command: str) -> Outcome:
    """Runs a build. It may be an agent's code, so it has neither network nor the setup's variables."""
    env = _version_for(folder) | {"PIP_FIND_LINKS": str(folder.root / "home/wheels")}
    with context.admission.cores():
        outcome = run_in(folder, context, command, SETUP_SECONDS, False, env, is_setup=True)
    return _checked(context, folder, outcome)


class SetupRun:
    def __init__(
        self, context: TaskContext, folder: Folder, commit: str, command: str | None, env: dict[str, str]
    ) -> None:
        self._context, self._folder, self._commit = context, folder, commit
        self._command, self._env = command, env
        self._repository = context.history.repository
        self._tracked = self._repository.listing(commit)
        self._read_by_build: frozenset[str] = frozenset()

    def run(self, shared: Path) -> Installed:
        """The large folders of dependencies end up under `shared`."""
        try:
            installed = self._install(self._command) if self._command else self._plain()
            naming_root = tuple(files_naming(self._folder.root))
            shared_size = self._set_apart(shared, installed)
        except BaseException:
            remove_folder(self._folder.root)
            raise
        return installed.but(
            naming_root=naming_root,
            snapshot=self._context.history.base,
            digest=installed.inputs.digest(self._tracked),
            made=time.time(),
            size=size_of(self._folder.root),
            shared_size=shared_size,
        )

    def _set_apart(self, shared: Path, installed: Installed) -> int:
        """Leaves in place whatever holds a build, since a task has to be able to remove that."""
        folder, total = self._folder, 0
        in_work = [folder.work / name for name in ("node_modules", ".venv") if name in installed.in_work]
        places = (path / "lib" if "venv" in path.name else path for path in (folder.venv, *in_work))
        for path in (*places, folder.root / "home"):
            name = path.relative_to(folder.root)
            is_plain = os.path.realpath(path) == str(path) and path.is_dir()
            has_build = any(Path(product).is_relative_to(name) for product in installed.build.products)
            if is_plain and not has_build and (size := size_of(path)) > SHARED_BYTES:
                (shared / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(shared / name)
                total += size
        return total

    def _plain(self) -> Installed:
        self._folder.work.mkdir(parents=True)
        version = self._folder.work / ".python-version"
        if blob := self._tracked.get(version.name):
            version.write_bytes(self._repository.read(blob))
        self._prepare()
        self._require(python_environments.after_setup(self._folder))
        version.unlink(missing_ok=True)
        return Installed()

    def _prepare(self) -> None:
        self._require(
            CONFIGURE + python_environments.before_setup(self._folder, self._command, self._tracked)
        )

    def _install(self, command: str) -> Installed:
        context, folder = self._context, self._folder
        context.attempt.note("setup", command=command)
        context.attempt.checkpoint()
        check_out_surroundings(context, folder)
        self._repository.check_out(self._commit, folder.work)
        use = FileUse(folder.work, self._tracked)
        self._prepare()
        self._require(command, network=True)
        read, written = use.read(), use.written()
        read_by_install = use.read(until=builds.last_installed(folder))
        self._require(python_environments.after_setup(folder))
        if any(path.startswith("src/") for path in self._tracked) and builds.installed_copies(folder, '"'):
            raise SetupFailed(
                f"The setup command `{command}` installs a copy of the project,"
                " so the tests would never see a change. Install it as editable, with -e."
            )
        lock_files = dict(self._lock_files(written)) if self._commit != context.history.base else {}
        rewrites = not all(map(manifests.is_manifest, written))
        added = frozenset(_strip(folder.work, self._tracked))
        folder.remove(["tmp", "home/.cache/pip"])
        build = self._learn_build(command, added, rewrites) or Build(inputs=read)
        if not build.command:
            build = build.but(products=tuple(builds.products_of(folder, added)))
        if build.command in (None, builds.without_installs(command)):
            folder.remove(_DOWNLOAD_CACHES)
        # A build that can be made again is, for any other commit. So what it alone reads does not count.
        needed = read - self._read_by_build if build.command and use.tells_reads else read
        links = (path for path, blob in self._tracked.items() if blob.mode == "120000")
        inputs = Inputs(
            files=frozenset({*needed, *read_by_install, *links, *named_in(command, self._tracked)}),
            all_names=not build.command and bool(build.products or builds.without_installs(command)),
        )
        return Installed(in_work=added, build=build, lock_files=lock_files, inputs=inputs)

    def _learn_build(self, command: str, added: frozenset[str], rewrites: bool) -> Build | None:
        """Finds how to build again without network, by trying. Returns None if nothing does."""
        folder, steps = self._folder, builds.without_installs(command)
        if not steps:
            outputs = builds.jvm_outputs(self._tracked) & added
            folder.remove(folder.work / path for path in outputs)
            added -= outputs
        products = tuple(builds.products_of(folder, added))
        if not (steps or products or rewrites):
            return Build()
        if steps and self._rebuilt(steps, products) == products:
            return Build(products=products, command=steps, rewrites_files=rewrites)
        whole = builds.without_downloads(command)
        if "pip" in whole and whole != steps:
            pyprojects = (self._text(path) for path in self._tracked if path.endswith("pyproject.toml"))
            self._run(python_environments.fetching_build_tools(pyprojects), network=True)
        made = self._rebuilt(whole, products)
        # What a download step fetched is not made again, and stays as it is.
        if made is not None and (made == products or whole != command):
            return Build(products=made, command=whole, rewrites_files=rewrites)
        return None

    def _rebuilt(self, command: str, products: tuple[str, ...]) -> tuple[str, ...] | None:
        """Returns those of the products that the command makes again in a copy, or None if it fails."""
        with task_folder(self._folder.subfolder) as copy:
            root = self._folder.root
            copy_tree(root, copy.root)
            for name in files_naming(root):
                copy_relocated(root / name, copy.root / name, root, copy.root)
            copy.remove(products)
            self._repository.check_out(self._commit, copy.work)
            use = FileUse(copy.work, self._tracked)
            if build_in(copy, self._context, command).status:
                return None
            self._read_by_build = use.read()
            return tuple(path for path in products if builds.is_reproduced(path, self._folder, copy))

    def _lock_files(self, written: list[str]) -> Iterator[tuple[str, str]]:
        for path in filter(manifests.is_lock_file, written):
            file = self._folder.work / path
            if os.path.realpath(file) == str(file) and file.is_file():
                text = file.read_bytes().decode(errors="replace")
                if text == self._hidden(text):  # a private registry's address may hold its password
                    yield path, text

    def _text(self, path: str) -> str:
        return decode(self._repository.read(self._tracked[path])) or ""

    def _run(self, script: str, network: bool) -> Outcome:
        env = _version_for(self._folder) | self._env if network else {}
        return _checked(
            self._context,
            self._folder,
            run_in(self._folder, self._context, script, SETUP_SECONDS, network, env, is_setup=True),
        )

    def _require(self, script: str, network: bool = False) -> None:
        outcome = self._run(script, network)
        if outcome.status:
            what = f"The setup command `{self._command}`" if network else "Making a Python environment"
            how = f"met the limit on {outcome.stopped}" if outcome.stopped else None
            output = clip(self._hidden(outcome.output), 3000)
            advice = _MISSING_PROGRAM if outcome.status == 127 else ""
            raise SetupFailed(f"{what} {how or f'ended with status {outcome.status}'}:\n{output}{advice}")

    def _hidden(self, text: str) -> str:
        for value in (value for value in self._env.values() if len(value) > 3):
            text = text.replace(value, "[hidden]")
        return text


def _version_for(folder: Folder) -> dict[str, str]:
    return {} if os.path.lexists(folder.work / "PKG-INFO") else _PRETEND_VERSION


def _checked(context: TaskContext, folder: Folder, outcome: Outcome) -> Outcome:
    """The worker goes on to write in this folder, so nothing that a command left may lead it elsewhere."""
    check_disk_after(outcome, context)
    if not folder.is_intact:
        raise SetupFailed(
            "The setup or its build has replaced the project's folder. It has to stay in place."
        )
    folder.remove([folder.work / ".git"])
    return outcome


def _strip(work: Path, tracked: Collection[str]) -> Iterator[str]:
    """Deletes the project's own files, and gives what is left."""
    project_folders = folders_of(tracked)
    for parent, folders, names in os.walk(work):
        paths = {name: Path(parent, name).relative_to(work).as_posix() for name in folders + names}
        for name, path in paths.items():
            if path in tracked and (name in names or Path(parent, name).is_symlink()):
                Path(parent, name).unlink()
            elif path not in project_folders:
                yield path
        folders[:] = [name for name in folders if paths[name] in project_folders]
    for folder in sorted(project_folders, reverse=True):  # another commit may lack it
        with suppress(OSError):
            if os.path.realpath(work / folder) == str(work / folder):
                (work / folder).rmdir()
