"""Collects a command's output in bounded memory."""

KEPT_BYTES = 4 * 2**20


class Output:
    """This keeps the start and the end, where long output says the most."""

    def __init__(self, kept: int = KEPT_BYTES) -> None:
        self.size = 0
        self._half = kept // 2
        self._start = bytearray()
        self._end = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self._half - len(self._start)
        self._start += chunk[:room]
        self._end += chunk[room:]
        del self._end[: -self._half]

    def text(self) -> str:
        missing = self.size - len(self._start) - len(self._end)
        gap = f"\n[... {missing:,} bytes left out ...]\n" if missing else ""
        return (self._start + gap.encode() + self._end).decode(errors="replace")
