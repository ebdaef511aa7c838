"""Roles in Python, with tools as people write them."""

import asyncio
import os
from functools import partial
from typing import Annotated

import httpx
from pydantic import BaseModel, field_validator

from rolecall import Role, ToolContext, tool

WEB = httpx.AsyncClient(trust_env=False)


class Reply(BaseModel):
    text: str

    @field_validator("text")
    @classmethod
    def is_polite(cls, text):
        if "go away" in text:
            raise ValueError("be polite")
        return text


class Blob(BaseModel):
    content: bytes


def whoami(ctx: ToolContext, note: str = "") -> dict:
    """Says who is asking."""
    return {"user": ctx.user, "job": ctx.job, "is_north": ctx.data.get("shop") == "north-17", "key": ctx.key}


@tool
def flaky(ctx: Annotated[ToolContext | None, "wrapped"]) -> str:
    raise OSError(ctx.key)


async def ping(url: str) -> int:
    return (await WEB.post(url, json={})).status_code


def scaled(number: int, factor: int) -> int:
    """Scales a number."""
    return number * factor


def raw() -> dict:
    return {"plain": b"\xff\x00", "model": Blob(content=b"\xfe")}


@tool(timeout=0.2)
async def dawdle() -> None:
    await asyncio.sleep(60)


async def leave() -> None:
    raise SystemExit(1)


def folder() -> str:
    return os.getcwd()  # noqa: PTH109


CLERK = Role(
    "clerk",
    "You serve.",
    tools=[whoami, flaky, ping, partial(scaled, factor=3), raw, dawdle, leave, folder],
    output=Reply,
)
WRITER = Role("writer", "You write.")
LISTER = Role("lister", "You list.", output=list[str])
LEAD = Role("lead", "You lead.", tools=["read_file"], delegates_to=[WRITER, "lead", "developer"])
ALL = [CLERK, WRITER, LISTER, LEAD]
