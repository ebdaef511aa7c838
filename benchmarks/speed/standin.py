"""A model server that costs little: it asks for each note in turn, and then answers.

python standin.py LATENCY prints its address. GET /tally gives what it has served since it was last asked.
"""

import asyncio
import json
import resource
import sys
import time

from workload import NOTES


class Tally:
    def __init__(self):
        self.calls = self.open = self.most_open = self.received = 0
        self.first = self.last = None

    def figures(self):
        seconds = self.last - self.first if self.calls else 0
        return {
            "calls": self.calls,
            "seconds": seconds,
            "most_open": self.most_open,
            "received": self.received,
        }


def reply_to(request, number):
    step = sum(message["role"] == "assistant" for message in request["messages"])
    if step < NOTES and any(tool["function"]["name"] == "read_note" for tool in request.get("tools", ())):
        function = {"name": "read_note", "arguments": json.dumps({"path": f"note{step}.txt"})}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
    return {"role": "assistant", "content": "The notes are all alike."}, "stop"


def completion(raw, number):
    request = json.loads(raw)
    message, reason = reply_to(request, number)
    head = {"id": f"reply-{number}", "created": int(time.time()), "model": request["model"]}
    usage = {"prompt_tokens": len(raw) // 4, "completion_tokens": 40, "total_tokens": len(raw) // 4 + 40}
    if not request.get("stream"):
        whole = {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}
        return "application/json", json.dumps(head | {"object": "chat.completion"} | whole)
    parts = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        {"choices": [], "usage": usage},
    ]
    lines = [json.dumps(head | {"object": "chat.completion.chunk"} | part) for part in parts]
    return "text/event-stream", "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"])


class StandIn:
    def __init__(self, latency):
        self._latency, self._tally = latency, Tally()

    async def converse(self, reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if head.startswith(b"get"):
                    kind, text, self._tally = "application/json", json.dumps(self._tally.figures()), Tally()
                else:
                    length = int(head.partition(b"\r\ncontent-length:")[2].partition(b"\r")[0])
                    # With memory on, a manager makes one more call after each job. It is no agent's call.
                    tally = Tally() if b"\r\nx-rolecall-role: manager" in head else self._tally
                    kind, text = await self._answer(await reader.readexactly(length), tally)
                headers = f"content-type: {kind}\r\ncontent-length: {len(text)}"
                writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{text}".encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _answer(self, raw, tally):
        tally.first = tally.first or time.monotonic()
        tally.calls += 1
        tally.received += len(raw)
        tally.open += 1
        tally.most_open = max(tally.most_open, tally.open)
        answer = completion(raw, tally.calls)
        await asyncio.sleep(self._latency)
        tally.open -= 1
        tally.last = time.monotonic()
        return answer


async def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    server = await asyncio.start_server(StandIn(float(sys.argv[1])).converse, "127.0.0.1", backlog=8192)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


asyncio.run(main())
