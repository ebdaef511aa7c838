"""Maps the tensors of a safetensors file: the length of a JSON header, the header, and the data."""

import json
from pathlib import Path
from typing import Any

import numpy as np


def tensors_in(path: Path, dtype: type[np.generic]) -> dict[str, "np.memmap[Any, Any]"]:
    """Nothing is read until it is used. The safetensors library gives NumPy no bfloat16."""
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(length))
    header.pop("__metadata__", None)
    return {
        name: np.memmap(path, dtype, "r", 8 + length + facts["data_offsets"][0], tuple(facts["shape"]))
        for name, facts in header.items()
    }
