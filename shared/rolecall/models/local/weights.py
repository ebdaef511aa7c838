"""Downloads the default local model and converts it for llama.cpp, once, one tensor at a time."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from filelock import FileLock

from rolecall.downloads import HubFile, Progress, download, no_progress
from rolecall.errors import Unreachable
from rolecall.models.local import DESCRIPTION, weights_of
from rolecall.safetensors import tensors_in

_FILES = [
    HubFile(f"HuggingFaceTB/{DESCRIPTION}", "31b70e2e869a7173562077fd711b654946d38674", name, sha256)
    for name, sha256 in {
        "config.json": "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
        "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
        "model.safetensors": "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
    }.items()
]
_QUANTISED = gguf.GGMLQuantizationType.Q8_0


def fetch_default_model(progress: Progress = no_progress) -> Path:
    """Safe to interrupt: a download resumes, and the file gets its name only when it is whole."""
    target = weights_of("local")
    with FileLock(f"{target}.lock"):
        if not target.exists():
            sources = {file.name: download(file, progress) for file in _FILES}
            partial = target.with_suffix(".part")
            try:
                convert(sources, partial, progress)
            except OSError as error:
                partial.unlink(missing_ok=True)
                raise Unreachable(f"Cannot write the local model to {target}: {error.strerror}.") from None
            partial.rename(target)
            sources["model.safetensors"].unlink()
    return target


def convert(sources: dict[str, Path], target: Path, progress: Progress) -> None:
    """From the hub's files of a Llama-shaped model with 16-bit weights and SmolLM's tokenizer."""
    config = json.loads(sources["config.json"].read_bytes())
    tensors = tensors_in(sources["model.safetensors"], np.uint16)
    writer = gguf.GGUFWriter(target, "llama")
    _describe_model(writer, config)
    _describe_tokenizer(writer, sources)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        renamed = str(names.get_name(name, try_suffixes=(".weight",)))
        if tensor.ndim == 1:
            writer.add_tensor_info(renamed, tensor.shape, np.dtype(np.float32), tensor.size * 4)
        else:
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, _QUANTISED)
            writer.add_tensor_info(renamed, shape, np.dtype(np.uint8), int(np.prod(shape)), _QUANTISED)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    done, total = 0, sum(tensor.nbytes for tensor in tensors.values())
    for name, tensor in tensors.items():
        weights = (np.asarray(tensor).astype(np.uint32) << 16).view(
            np.float32
        )  # bfloat16 is float32's top half
        if count := heads.get(name.split(".")[-2]):
            # The hub keeps the two halves of each rotary pair apart, and llama.cpp keeps them together.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        writer.write_tensor_data(weights if weights.ndim == 1 else gguf.quantize(weights, _QUANTISED))
        done += tensor.nbytes
        progress(f"Converting {DESCRIPTION}", done, total)
    writer.close()


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, sources: dict[str, Path]) -> None:
    tokenizer = json.loads(sources["tokenizer.json"].read_bytes())
    numbers = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(numbers, key=numbers.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    with tempfile.TemporaryDirectory() as folder:  # gguf looks for the files by their names on the hub
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
            shutil.copy(sources[name], Path(folder, name))
        gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
