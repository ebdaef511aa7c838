"""The folder of results: run.json holds the design, and trials.jsonl a line for each step of each trial."""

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
from rolecall_manager.evals.records import VERSION, Arm, Design, Terms, Trial

DESIGN, DRAFT, TRIALS, LOCK = "run.json", "run.json.new", "trials.jsonl", ".lock"


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with self._naming_faults():
            self.design = self._read_design()
            stored = self._whole_lines() if self.design else b""
        self._trials: dict[tuple[str, Arm], Trial] = {}
        for number, line in enumerate(stored.split(b"\n"), 1):
            if line.strip():
                with self._naming_faults(f"line {number} of {TRIALS}"):
                    trial = Trial.model_validate_json(line)
                self._trials[trial.case, trial.arm] = trial

    @classmethod
    @contextmanager
    def to_write(cls, folder: Path) -> Iterator["Results"]:
        unlocked = cls(folder)
        with unlocked._naming_faults():
            if not unlocked.design and any(path.name not in (LOCK, DRAFT) for path in folder.glob("*")):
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

    def adopt(self, source: str, terms: Terms, arms: Sequence[Arm], cases: Sequence[str]) -> Design:
        earlier = self.design if any(trial.work for trial in self._trials.values()) else None
        if earlier and earlier.terms != terms:
            changed = [f"{name} {value}" for name, value in earlier.terms if value != getattr(terms, name)]
            raise InputError(
                f"The results in {self.folder} were made with {', '.join(changed)}."
                " Give the same again, or name another folder with --out."
            )
        batch = self.design.batch if self.design and self.design.terms == terms else new_id("b")
        self.design = Design(batch=batch, source=source, terms=terms, arms=tuple(arms), cases=tuple(cases))
        with self._naming_faults():
            draft = self.folder / DRAFT
            _write(draft, "wb", self.design.model_dump_json(indent=2))
            draft.replace(self.folder / DESIGN)
            # It keeps the solutions out of a later snapshot of the repository around the folder.
            if not earlier and not (self.folder / ".gitignore").exists():
                _write(self.folder / ".gitignore", "wb", "*")
            if (self.folder / TRIALS).exists():
                os.truncate(self.folder / TRIALS, len(self._whole_lines()))
        return self.design

    def keep(self, trial: Trial) -> Trial:
        with self._naming_faults():
            _write(self.folder / TRIALS, "ab", trial.model_dump_json())
        self._trials[trial.case, trial.arm] = trial
        return trial

    def _read_design(self) -> Design | None:
        if not (self.folder / DESIGN).exists():
            return None
        stored = json.loads((self.folder / DESIGN).read_bytes())
        if (
            isinstance(stored, dict)
            and isinstance(stored.get("version"), int)
            and stored["version"] > VERSION
        ):
            raise InputError(f"The results in {self.folder} are from a newer Rolecall. Upgrade to read them.")
        return Design.model_validate(stored)

    def _whole_lines(self) -> bytes:
        """A last line without its end is one that is being written, or whose writer was killed."""
        stored = (self.folder / TRIALS).read_bytes() if (self.folder / TRIALS).exists() else b""
        return stored[: stored.rfind(b"\n") + 1]

    @contextmanager
    def _naming_faults(self, place: str = DESIGN) -> Iterator[None]:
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
