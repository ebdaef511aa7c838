"""The named tokens of the HTTP API. Redis has only a hash of each, which opens nothing."""

import hashlib
import re
import secrets

from rolecall.errors import InputError
from rolecall.protocol.tokens import MASTER, Right, Token
from rolecall.store.connection import Connection
from rolecall.store.durability import Durability

MAX_TOKENS = 1000


class Tokens:
    def __init__(self, connection: Connection, durability: Durability) -> None:
        self._redis, self._durability = connection, durability
        self._key = connection.key("tokens")

    def add(self, name: str, rights: Right) -> str:
        """Returns the token itself, which cannot be had again."""
        if not re.fullmatch(r"\w[\w.-]{0,63}", name) or name.casefold() == MASTER:
            raise InputError(
                f"A token cannot be named {name!r}. Use up to 64 letters, digits, . - and _,"
                f" and not {MASTER}."
            )
        if len(self.all()) >= MAX_TOKENS:
            raise InputError(f"There are {MAX_TOKENS:,} tokens, which is the limit. Revoke some.")
        secret = f"rc_{secrets.token_urlsafe(32)}"
        record = Token(name=name, rights=rights, created=self._redis.now()).encode()
        if self._durability.run("token", name=name, digest=_digest(secret), record=record):
            raise InputError(f"There is a token {name} already. Revoke it first, or choose another name.")
        return secret

    def revoke(self, name: str) -> None:
        if not self._durability.run("token", name=name):
            raise InputError(f"There is no token {name!r}. `rolecall token list` names them.")

    def find(self, secret: str) -> Token | None:
        with self._redis.client() as client:
            record = client.hget(self._key, _digest(secret))
        return Token.model_validate_json(record) if record else None

    def all(self) -> list[Token]:
        with self._redis.client() as client:
            return sorted(map(Token.model_validate_json, client.hvals(self._key)), key=lambda each: each.name)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
