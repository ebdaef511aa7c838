"""A user's own tools, found through PYTHONPATH."""

import asyncio
import os
import signal
import sys
import threading
from pathlib import Path

from PIL import Image


def convert(metres: float, unit: str = "feet") -> dict:
    """Converts a length."""
    return {"值": round(metres * 3.28, 1), "unit": unit}


async def shout(text: str) -> str:
    """Says it louder."""
    await asyncio.sleep(0)
    return text.upper()


def stall(log: str) -> str:
    """Adds a line to a file, and never returns."""
    with Path(log).open("a") as file:
        file.write("ran\n")
    threading.Event().wait()


def stall_safely(log: str) -> str:
    """The same, for settings that call it safe to repeat."""
    return stall(log)


def fail(how: str) -> str:
    """Goes wrong."""
    if how == "refuse":
        raise PermissionError("the ledger is closed")
    if how == "exit":
        sys.exit(3)
    raise KeyError("row 7")


def crash() -> str:
    """Ends the process, as a fault in a C extension would."""
    os.kill(os.getpid(), signal.SIGKILL)
    return "unreachable"


def pay_and_crash_once(ledger: str) -> str:
    """Has an effect outside, and the first time ends the process before it can say so."""
    with Path(ledger).open("a") as file:
        file.write("paid\n")
    return crash() if Path(ledger).read_text() == "paid\n" else "Paid."


def draw() -> Image.Image:
    """Gives a picture."""
    return Image.new("RGB", (8, 8), "red")
