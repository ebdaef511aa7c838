"""Tells a real key from the dummy that people give a server which needs none."""

import re

HIDDEN_KEY = "[key]"
SHORTEST_SECRET = 8

_DUMMY_WORDS = (
    "sk|api|key|token|no|not|none|non|needed|required|used|unused|empty|dummy|fake|mock|test|example"
    "|placeholder|anything|whatever|ignored|your|here|local|localhost|lm|studio|ollama|llama|cpp|vllm|openai"
)
_DUMMY = re.compile(rf"(?:(?:{_DUMMY_WORDS})[-_. ]?){{1,6}}", re.IGNORECASE)


def is_secret(key: str) -> bool:
    """Says whether to hide the key. A dummy such as `lm-studio` is an ordinary word in source code."""
    return len(key) >= SHORTEST_SECRET and not _DUMMY.fullmatch(key)
