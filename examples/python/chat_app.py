"""Streams a team's answer over HTTP. Start it with `uvicorn chat_app:app`."""

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from rolecall import AsyncClient, Role

historian = Role("historian", "Give the dates and facts that you are asked for.")
host = Role("host", "Answer warmly. Leave questions of fact to the historian.", delegates_to=[historian])

client = AsyncClient(roles=[host, historian])
app = FastAPI()


@app.post("/ask")
async def ask(question: str) -> StreamingResponse:
    job = await client.submit(question, role="host")
    breaks = {"start": "\n", "restart": "\n(Once more.)\n"}
    text = (
        breaks.get(chunk.kind, chunk.text)
        async for chunk in job.stream()
        if chunk.is_answer and not chunk.tool
    )
    return StreamingResponse(text, media_type="text/plain")
