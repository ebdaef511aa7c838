"""Runs a researcher's Python over the job's documents, and again to check a finding that it gave."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rolecall.citing.characters import normalize
from rolecall.citing.figures import Offer, quantities_in
from rolecall.protocol.evidence import Finding
from rolecall.protocol.journal import JournalEntry
from rolecall.runtime.documents import JobDocuments
from rolecall.text import clip
from rolecall_workers.context import WorkerContext
from rolecall_workers.research.citations import Source, checked
from rolecall_workers.sandbox import Outcome
from rolecall_workers.workspace.documents import path_of, text_of
from rolecall_workers.workspace.folders import run_in, task_folder

SECONDS = 60
MAX_SCRIPTS = 20
OUTPUT_CHARACTERS = 50_000


class Rerun(JournalEntry):
    """What a finding's code printed with all the documents, and without the one that it names."""

    tag = "rerun"
    output: str
    error: str | None = None
    output_without_source: str = ""


def run_on_documents(context: WorkerContext, code: str, shows_errors: bool = True) -> Outcome:
    """Each run has an empty folder of its own, so that none can lean on what an earlier one left."""
    with task_folder() as folder:
        (script := folder.work / "script.py").write_text(code, "utf-8")
        command = f'cd "$ROLECALL_DOCS" && {shlex.join([sys.executable, "-X", "utf8", str(script)])}'
        command += "" if shows_errors else " 2>/dev/null"  # a traceback would quote the code
        steady = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
        return run_in(folder, context, command, SECONDS, False, steady, documents=context.workspace.documents)


class Reruns:
    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._done: dict[tuple[str, str], Rerun] = {}

    def check(self, finding: Finding) -> Finding:
        key = code, source = finding.code or "", finding.source
        if source not in JobDocuments(self._context).listed:
            return finding.but(
                problem=f"A computed finding names the document that it reads, and {source!r} is none."
            )
        if key not in self._done:
            if len(self._done) == MAX_SCRIPTS:
                return finding.but(problem=f"The findings have more than {MAX_SCRIPTS} scripts. Join some.")
            self._done[key] = self._context.journal.once(Rerun, lambda: self._rerun(code, source))
        problem = _problem_of(finding, self._done[key])
        return (
            finding.but(problem=problem) if problem else checked(finding, Source((self._done[key].output,)))
        )

    def _rerun(self, code: str, source: str) -> Rerun:
        whole = run_on_documents(self._context, code)
        if whole.status:
            reason = f"stopped at the limit on {whole.stopped}" if whole.stopped else "failed"
            return Rerun(
                output="", error=f"Run again, the code {reason}. {self._shown(whole)[-500:]}".strip()
            )
        with self._without(source):
            return Rerun(
                output=self._shown(whole),
                output_without_source=self._shown(run_on_documents(self._context, code, shows_errors=False)),
            )

    def _shown(self, outcome: Outcome) -> str:
        return self._context.redact(clip(outcome.output, OUTPUT_CHARACTERS))

    @contextmanager
    def _without(self, source: str) -> Iterator[None]:
        folder = self._context.workspace.documents
        path = path_of(source, folder)
        moved = {
            each: folder.parent / str(n) for n, each in enumerate([path, text_of(path)]) if each.exists()
        }
        for file, aside in moved.items():
            file.rename(aside)
        try:
            yield
        finally:
            for file, aside in moved.items():
                aside.rename(file)


def _problem_of(finding: Finding, rerun: Rerun) -> str | None:
    if rerun.error:
        return rerun.error
    if not Source((rerun.output,)).find(finding.quote):
        return (
            f"Run again, the code does not print the quotation. It prints: {clip(rerun.output.strip(), 300)}"
        )
    if Source((rerun.output_without_source,)).find(finding.quote):
        return f"The code prints the same without {finding.source}, so the figure does not come from there."
    claim = normalize(finding.claim)
    has_long_figure = any(len(figure.value) > 1 for figure in quantities_in(claim))
    code = normalize(finding.code or "")
    if Source((code,)).find(finding.quote) or (has_long_figure and not Offer.of(code).lacks(claim)):
        return "Every figure of the claim is written in the code, and none is computed by it."
    return None
