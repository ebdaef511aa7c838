"""Searches the web through SearXNG or Brave."""

import html
import json
import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from rolecall.config.tables import WebSearchSettings
from rolecall.documents.fetching import Fetcher, web_address
from rolecall.documents.formats.reader import Unreadable
from rolecall.errors import Feedback, InputError
from rolecall.models.interface import Stop
from rolecall.text import one_line

RESULTS = 8
SECONDS = 30
MAX_REPLY_BYTES = 4 * 2**20
BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
BRAVE_QUERY_WORDS, BRAVE_QUERY_CHARACTERS = 50, 400


@dataclass(frozen=True)
class SearchResult:
    url: str
    title: str
    snippet: str
    date: str | None


class Engine:
    def __init__(self, settings: WebSearchSettings) -> None:
        self._is_brave = settings.provider == "brave"
        self._headers = {"accept": "application/json"}
        if self._is_brave:
            variable = settings.key_variable
            key = os.environ.get(variable, "").strip()
            if not key or not (key.isascii() and key.isprintable()):
                raise InputError(f"Web search through Brave needs a key. Put it in {variable}.")
            self._headers["x-subscription-token"] = key
            self._url = settings.url or BRAVE_URL
        else:
            self._url = (settings.url or "").rstrip("/").removesuffix("/search") + "/search"
        try:
            self._host = web_address(self._url).raw_host.decode()
        except Unreadable as error:
            raise InputError(f"web_search.url must be the service's address: {error}.") from None

    def search(self, query: str, stop: Stop) -> list[SearchResult]:
        fetcher = Fetcher((self._host,), SECONDS, MAX_REPLY_BYTES, stop=stop)
        try:
            body = fetcher.get(f"{self._url}?{urlencode(self._parameters(query))}", self._headers).body
            return self._results(json.loads(body))
        except Unreadable as error:
            no_json = not self._is_brave and "403" in str(error)
            advice = " SearXNG does that until json is among its search.formats." if no_json else ""
            raise Feedback(f"The web search failed: {error}.{advice}") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Feedback(f"The web search failed: {self._host} did not answer with results.") from None

    def _parameters(self, query: str) -> dict[str, str | int]:
        if not self._is_brave:
            return {"q": query, "format": "json"}
        short = " ".join(query.split()[:BRAVE_QUERY_WORDS])[:BRAVE_QUERY_CHARACTERS]
        return {"q": short, "count": RESULTS, "text_decorations": "false"}

    def _results(self, reply: Any) -> list[SearchResult]:
        if self._is_brave:  # it leaves `web` out when nothing was found
            rows, snippet, date = (reply.get("web") or {}).get("results", []), "description", "page_age"
        else:
            rows, snippet, date = reply["results"], "content", "publishedDate"
        return [
            SearchResult(
                url=one_line(row["url"], 2000),
                title=one_line(html.unescape(row.get("title") or ""), 200),
                snippet=one_line(html.unescape(row.get(snippet) or ""), 500),
                date=(row.get(date) or "")[:10] or None,
            )
            for row in rows
            if row.get("url")
        ][:RESULTS]
