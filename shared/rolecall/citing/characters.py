"""Makes characters that read the same equal, without changing a word or a number."""

import re
import unicodedata

# These scripts put no spaces between words: Thai, Lao, Myanmar, Khmer, and those of East Asia.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\U0003ffff"

_ALIKE = str.maketrans(
    dict.fromkeys("‘’‚‛′", "'") | dict.fromkeys("“”„‟″", '"') | dict.fromkeys("‐‑‒–−", "-") | {"⁄": "/"}
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
LETTER = f"(?:[^\\W\\d_{UNSPACED}]|[\u0300-\u036f])"
_RAISED = "[⁰¹²³⁴-⁹⁺⁻]"
_NUMBER_SIGN = "[₀-₉¼-¾⅐-⅞①-⒛]"
# These apply before NFKC, which would make 102 of 10², and join two numbers at a Chinese comma.
_KEPT_APART = (
    (re.compile(rf"(?<=\d)(?={_RAISED})"), "^"),
    (
        re.compile(rf"(?<=\d)(?={_NUMBER_SIGN})|(?:(?<={_RAISED})|(?<={_NUMBER_SIGN})|(?<=[0-9]，))(?=\d)"),
        " ",
    ),
    (re.compile(rf"[—―]|(?<={LETTER})–(?={LETTER})"), " - "),
)


def normalize(text: str) -> str:
    """Normalises characters that read the same, and reduces white space to one space or line end."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
        for pattern, separator in _KEPT_APART:
            text = pattern.sub(separator, text)
        text = unicodedata.normalize("NFKC", text).translate(_ALIKE)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
