"""Stores a run in a folder: run.json holds its configuration, and trials.jsonl each trial's steps."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from rolecall.client.uploads import new_id
from rolecall.errors import InputError
from rolecall.protocol.data import problems
from rolecall_manager.evals.records import VERSION, Arm, RunConfig, RunLimits, Trial

CONFIG, DRAFT, TRIALS, LOCK = "run.json", "run.json.new", "trials.jsonl", ".lock"


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with self._as_input_errors():
            self.config = self._read_config()
            stored = self._whole_lines() if self.config else b""
        self._trials: dict[tuple[str, Arm], Trial] = {}
        for number, line in enumerate(stored.split(b"\n"), 1):
            if line.strip():
                with self._as_input_errors(f"line {number} of {TRIALS}"):
                    trial = Trial.model_validate_json(line)
                self._trials[trial.case, trial.arm] = trial

    @classmethod
    @contextmanager
    def to_write(cls, folder: Path) -> Iterator["Results"]:
        unlocked = cls(folder)
        with unlocked._as_input_errors():
            if not unlocked.config and any(path.name not in (LOCK, DRAFT) for path in folder.glob("*")):
                raise InputError(
                    f"The folder {folder} holds other files than results. Name another with --out."
                )
            folder.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(folder / LOCK).acquire(blocking=False)
            except Timeout:
                raise InputError(f"Another `rolecall eval` is writing to {folder}.") from None
        with lock:
            yield cls(folder)

    def trial(self, case: str, arm: Arm) -> Trial:
        return self._trials.get((case, arm)) or Trial(case=case, arm=arm)

    def begin(self, source: str, terms: RunLimits, arms: Sequence[Arm], cases: Sequence[str]) -> RunConfig:
        earlier = self.config if any(trial.work for trial in self._trials.values()) else None
        if earlier and earlier.terms != terms:
            changed = [f"{name} {value}" for name, value in earlier.terms if value != getattr(terms, name)]
            raise InputError(
                f"The results in {self.folder} were made with {', '.join(changed)}."
                " Give the same again, or name another folder with --out."
            )
        batch = self.config.batch if self.config and self.config.terms == terms else new_id("b")
        self.config = RunConfig(batch=batch, source=source, terms=terms, arms=tuple(arms), cases=tuple(cases))
        with self._as_input_errors():
            draft = self.folder / DRAFT
            _write(draft, "wb", self.config.model_dump_json(indent=2))
            draft.replace(self.folder / CONFIG)
            # This keeps the solutions out of a later snapshot of the repository around the folder.
            if not earlier and not (self.folder / ".gitignore").exists():
                _write(self.folder / ".gitignore", "wb", "*")
            if (self.folder / TRIALS).exists():
                os.truncate(self.folder / TRIALS, len(self._whole_lines()))
        return self.config

    def save(self, trial: Trial) -> Trial:
        with self._as_input_errors():
            _write(self.folder / TRIALS, "ab", trial.model_dump_json())
        self._trials[trial.case, trial.arm] = trial
        return trial

    def _read_config(self) -> RunConfig | None:
        if not (self.folder / CONFIG).exists():
            return None
        stored = json.loads((self.folder / CONFIG).read_bytes())
        version = stored.get("version") if isinstance(stored, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise InputError(f"The results in {self.folder} are from a newer Rolecall. Upgrade to read them.")
        return RunConfig.model_validate(stored)

    def _whole_lines(self) -> bytes:
        """Returns the stored trials, without a last line that is half written."""
        stored = (self.folder / TRIALS).read_bytes() if (self.folder / TRIALS).exists() else b""
        return stored[: stored.rfind(b"\n") + 1]

    @contextmanager
    def _as_input_errors(self, place: str = CONFIG) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot use the folder of results {self.folder}: {error.strerror}.") from None
        except ValueError as error:
            reason = problems(error) if isinstance(error, ValidationError) else error
            raise InputError(f"The results in {self.folder} are damaged, in {place}: {reason}.") from None


def _write(path: Path, mode: str, line: str) -> None:
    with path.open(mode) as file:
        file.write(f"{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())
