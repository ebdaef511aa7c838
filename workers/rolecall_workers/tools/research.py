"""Searching the job's documents and the web, and fetching a page. All that they find is fenced as data."""

from pydantic import NonNegativeInt

from rolecall.config.tables import WebSearchSettings
from rolecall.documents import Document
from rolecall.documents.fetching import Fetcher
from rolecall.documents.formats import parse
from rolecall.documents.formats.reader import Unreadable
from rolecall.errors import Feedback
from rolecall.prompts import as_data
from rolecall.protocol.journal import CommandEnd, ToolResult
from rolecall.runtime.documents import JobDocuments, heading, lines_of
from rolecall.text import one_line
from rolecall_workers.context import WorkerContext
from rolecall_workers.research.computing import run_on_documents
from rolecall_workers.research.engines import Engine
from rolecall_workers.research.passages import best_excerpts
from rolecall_workers.tools.tool import Tool, built_in

PASSAGES = 5
PAGE_CHARACTERS = 10_000
FETCH_SECONDS = 30
MAX_FETCH_BYTES = 20 * 2**20


def search_docs(context: WorkerContext, query: str) -> str:
    """Find the passages of the job's documents that best answer a question."""
    if not context.job.documents:
        return "This job has no documents."
    excerpts, share = best_excerpts(context, query, PASSAGES)
    shown = [
        as_data(f"{heading(each.source, each.date, each.place)}\n\n{each.text}", "passage")
        for each in excerpts
    ]
    advice = ["[Much of the text was searched by words alone, so use the words that it would use.]"] * (
        share < 0.9
    )
    return "\n".join([*(shown or ["No passage matches. Try other words."]), *advice])


def run_python(context: WorkerContext, code: str) -> ToolResult:
    """Run a Python script over the job's documents, and get what it prints. It has 60 seconds and no network.

    It starts in the read-only folder $ROLECALL_DOCS, with each document under its name. Text is in UTF-8,
    and any other format also has its text in NAME.txt. It has numpy, openpyxl, xlrd and the standard library.
    """
    if not context.job.documents:
        raise Feedback("This job has no documents.")
    outcome = run_on_documents(context, code)
    ending = CommandEnd(status=outcome.status, stopped=outcome.stopped)
    return ToolResult(text=as_data(outcome.output.rstrip(), "output"), command=ending)


def fetch_url(context: WorkerContext, url: str, offset: NonNegativeInt = 0) -> str:
    """Read the main text of a web page or a document. `offset` counts characters."""
    library, url = JobDocuments(context), url.strip()
    document = library.document(url) or library.fetched(url) or _fetched_now(context, url)
    text, end = "\n".join(lines_of(document)), offset + PAGE_CHARACTERS
    onward = f"\n[Read on with offset={end}, of {len(text)}.]" if end < len(text) else ""
    return as_data(f"{heading(document.name, document.date)}\n\n{text[offset:end]}", "page") + onward


def _fetched_now(context: WorkerContext, url: str) -> Document:
    allowed = context.settings.fetch_allow
    try:
        page = Fetcher(allowed, FETCH_SECONDS, MAX_FETCH_BYTES, stop=context.attempt.stop).get(url)
        document, lost = parse(page.url, page.body, page.media_type, page.charset)
    except Unreadable as error:
        raise Feedback(f"Cannot read {one_line(url, 300)}: {error}.") from None
    for skip in lost:
        context.attempt.note("skipped", source=skip.name, reason=skip.reason)
    JobDocuments(context).keep_fetched(document, url, page.url)
    return document


def web_search_through(settings: WebSearchSettings) -> Tool:
    engine = Engine(settings)

    def web_search(context: WorkerContext, query: str) -> str:
        """Search the web. Read a result with fetch_url before you quote it."""
        shown = [
            as_data(f"{heading(result.url, result.date)}\n\n{result.title}\n{result.snippet}", "result")
            for result in engine.search(query, context.attempt.stop)
        ]
        return "\n".join(shown) or "The search found nothing. Try other words."

    return built_in(web_search)
