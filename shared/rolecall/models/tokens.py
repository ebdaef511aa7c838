"""Token counts without a tokenizer. They lean high, since budget is reserved by them."""

_DIGITS = b"0123456789"
_ESCAPED = b'"\\\n\r\t'
_CONTROL = bytes(byte for byte in range(32) if byte not in _ESCAPED)
# What each byte of UTF-8 adds to the cost of a letter: a little, or a token's worth.
_EXTRA = bytes(
    2 if byte in _CONTROL else 1 if byte in _DIGITS + _ESCAPED or byte >= 0xE0 else 0 for byte in range(256)
)


def tokens_in(text: str) -> int:
    """A letter counts 0.28, a digit or a character that JSON escapes 0.56, and a Chinese character 1.12."""
    raw = text.encode(errors="replace")
    extra = raw.translate(_EXTRA)
    return -(-(len(raw) + extra.count(1) + 5 * extra.count(2)) * 28 // 100)
