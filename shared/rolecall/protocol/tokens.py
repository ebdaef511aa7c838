"""Who may do what over HTTP."""

from typing import Literal, get_args

from rolecall.protocol.data import Data

Right = Literal["read", "submit", "admin"]
"""Each includes those before it."""

MASTER = "master"
"""The server's own token goes by this name."""


class Token(Data):
    name: str
    rights: Right
    created: float = 0

    def may(self, right: Right) -> bool:
        return get_args(Right).index(self.rights) >= get_args(Right).index(right)
