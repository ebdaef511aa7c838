"""Writes an Office equation on one line, such as x=(-b±√(b^2-4ac))/(2a)."""

import re
from typing import Any

_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
TAG = f"{_MATH}oMath"

_SCRIPTS = ("sSub", "sSup", "sSubSup", "limLow", "limUpp")
_SEPARATORS = {"m": "; ", "mr": ", ", "eqArr": "; ", "func": " "}


def linear(element: Any) -> str:
    kind = element.tag.removeprefix(_MATH)
    children = [child for child in element.iterchildren("*") if not child.tag.endswith(("Pr", "}del"))]
    parts = [(child.tag.removeprefix(_MATH), linear(child)) for child in children]
    named, texts = dict(parts), [text for _, text in parts]

    def setting(name: str, default: str) -> str:
        found = element.find(f"{_MATH}{kind}Pr/{_MATH}{name}")
        return default if found is None else str(found.get(f"{_MATH}val", default))

    signs = {"sub": "_", "sup": "^", "lim": "^" if kind == "limUpp" else "_"}
    scripts = "".join(signs[name] + _grouped(text) for name, text in parts if name in signs and text)
    match kind:
        case "t":
            return str(element.text or "")
        case "f":
            return "/".join(map(_grouped, texts))
        case "rad":
            return (
                f"{_grouped(named['e'])}^(1/{named['deg']})"
                if named.get("deg")
                else f"√({named.get('e', '')})"
            )
        case "nary":
            return f"{setting('chr', '∫')}{scripts} {named.get('e', '')}"
        case "d":
            return setting("begChr", "(") + setting("sepChr", "|").join(texts) + setting("endChr", ")")
        case "acc" | "bar":
            return "".join(texts) + setting("chr", "\u0302" if kind == "acc" else "\u0305")
        case _ if kind in _SCRIPTS:
            return _grouped(named.get("e", "")) + scripts
    return _SEPARATORS.get(kind, "").join(texts)


def _grouped(text: str) -> str:
    return text if re.fullmatch(r".|[\d.]+|[a-z]{3}|\([^()]*\)", text) else f"({text})"
