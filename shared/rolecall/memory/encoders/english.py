"""The model that knows only English, and is the better one there and on code."""

from rolecall.downloads import HubFile, download
from rolecall.memory.encoders import Graph

NAME, _REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL = HubFile(
    NAME,
    _REVISION,
    "onnx/model_quantized.onnx",
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
)
TOKENIZER = HubFile(
    NAME, _REVISION, "tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
)
MAX_TOKENS = 256


class Encoder:
    def __init__(self) -> None:
        from tokenizers import Tokenizer

        self._graph = Graph(download(MODEL))
        self._tokenizer = Tokenizer.from_file(str(download(TOKENIZER))).compile()

    def encode(self, text: str) -> list[float]:
        ids = self._tokenizer.encode(text, padding=None, truncation=None).ids
        ids = ids[:-1][: MAX_TOKENS - 1] + ids[-1:]
        return self._graph.mean_output(
            input_ids=[ids], attention_mask=[[1] * len(ids)], token_type_ids=[[0] * len(ids)]
        )
