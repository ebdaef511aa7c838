"""Runs the two small models of the default embedder on the CPU. Threads can share either."""

import os
import threading
from pathlib import Path
from typing import Any

# Hundreds of threads may recall at once, and each run holds its own working memory.
_cores = threading.BoundedSemaphore(os.cpu_count() or 1)


class Graph:
    def __init__(self, file: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])

    def mean_output(self, **inputs: Any) -> list[float]:
        """Takes one text. The models quantise per batch, where a vector would depend on the others."""
        with _cores:
            return list(self._session.run(None, inputs)[0][0].mean(axis=0).tolist())
