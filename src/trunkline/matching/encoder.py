"""Fetching and running a sentence-embedding model."""

import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trunkline.matching.background import step

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

TOKENIZER = "tokenizer.json"
# Quantised first: it is as accurate here, for a quarter of the CPU.
WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
MAX_TOKENS = 128
REACH_SECONDS = 5


class Encoded(NamedTuple):
    vector: "Vectors"
    """The whole text, as a unit vector."""
    ids: list[int]
    tokens: "Vectors"
    """A unit vector for each of `ids`, in its context."""


class Encoder:
    """A sentence-embedding model, which is safe to use from any thread."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        # onnxruntime enters numpy by an inner module, which breaks it if another thread is importing it.
        import numpy  # noqa: F401
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        settings = Tokenizer.from_file(tokenizer)
        settings.padding = None
        settings.truncation = Truncation(MAX_TOKENS)
        self._tokenizer = settings.compile()
        self._token_id = self._tokenizer.token_to_id
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self.encode("A model that cannot run should fail here, and not in a turn.")

    def has_word(self, word: str) -> bool:
        """Tell whether the vocabulary holds a word whole, bare or with a tokenizer's mark for a space."""
        return any(self._token_id(mark + word) is not None for mark in ("", "\u2581", "\u0120"))

    def encode(self, text: str) -> Encoded:
        # One text at a time: a quantised model's result depends on the rest of its batch.
        import numpy as np

        plain = unicodedata.normalize("NFKC", text)  # A tokenizer may not know full-width letters.
        ids = np.array([self._tokenizer.encode(plain).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        # The start and end markers are much alike in every text, so they blur short ones.
        kept = slice(1, -1) if len(tokens) > 2 else slice(None)
        tokens = unit(tokens[kept])
        return Encoded(unit(tokens.sum(axis=0)), ids[0, kept].tolist(), tokens)


def unit(vectors: "Vectors") -> "Vectors":
    lengths: Vectors = (vectors * vectors).sum(axis=-1, keepdims=True) ** 0.5
    return vectors / lengths


def load(name: str) -> Encoder:
    """Load the model from a folder, or else from a Hugging Face repository, which is downloaded once."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = _find(lambda file: folder / file if (folder / file).is_file() else None)
    else:
        files = _find(lambda file: _cached(name, file)) or _find(lambda file: _download(name, file))
    if files is None:
        raise FileNotFoundError(f"found no {TOKENIZER} with ONNX weights there")
    return step(Encoder, *files)


def _find(get: Callable[[str], Path | None]) -> tuple[Path, Path] | None:
    weights = next(filter(None, map(get, WEIGHTS)), None)
    tokenizer = weights and get(TOKENIZER)
    return (tokenizer, weights) if tokenizer and weights else None


def _cached(repository: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, file)
    return Path(found) if isinstance(found, str) else None


def _download(repository: str, file: str) -> Path | None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    try:
        # Asked first because a download retries for minutes when the network drops its packets.
        size = get_hf_file_metadata(hf_hub_url(repository, file), timeout=REACH_SECONDS).size or 0
    except HfHubHTTPError as error:
        if error.response.status_code == 404:
            return None
        raise
    print(f"Downloading {repository}/{file} ({size / 1e6:.1f} MB), once.", file=sys.stderr)
    return Path(hf_hub_download(repository, file))
