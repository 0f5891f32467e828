"""A neural network in ONNX with its tokenizer, from Hugging Face or from a folder."""

import ctypes
import json
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from searchstore.extras import extra

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")


class Network:
    def __init__(self, name: str) -> None:
        """`name` is an absolute path, or else a name on the hub."""
        with extra("semantic"):
            import tokenizers
        self._folder = Path(name) if Path(name).is_absolute() else _downloaded(name)
        self._weights = next((self._folder / each for each in _WEIGHTS if (self._folder / each).is_file()), None)
        if self._weights is None:
            raise FileNotFoundError(f"it has none of {', '.join(_WEIGHTS)}")
        tokenizer = tokenizers.Tokenizer.from_file(self._folder / "tokenizer.json")
        tokenizer.truncation = tokenizer.padding = None
        self.tokenizer = tokenizer.compile()
        self._session: Any = self._started()
        self.outputs = [each.name for each in self._session.get_outputs()]
        _NETWORKS.add(self)

    def settings(self, file: str) -> Any:
        """One of the model's JSON files, or an empty object if it has none."""
        path = self._folder / file
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def run(self, ids: list[int], type_ids: list[int] | None = None) -> dict[str, Any]:
        """The outputs for one text. A quantized model would give a text other numbers in another batch."""
        session = self._session = self._session or self._started()
        given = {
            "input_ids": ids,
            "attention_mask": [1] * len(ids),
            "token_type_ids": type_ids or [0] * len(ids),
            "position_ids": range(len(ids)),
        }
        outputs = session.run(
            None, {each.name: np.array([given[each.name]], np.int64) for each in session.get_inputs()}
        )
        return {name: output[0] for name, output in zip(self.outputs, outputs, strict=True)}

    def _started(self) -> Any:
        # The runtime would report on its use from a thread of its own, for which a forked child waits at exit.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        with extra("semantic"):
            import onnxruntime
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Idle workers must not hold a core.
        return onnxruntime.InferenceSession(self._weights, options, providers=["CPUExecutionProvider"])

    def abandon_session(self) -> None:
        """A forked child has none of a session's threads, and would wait for them for ever if it ended the session."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))
        self._session = None


def _downloaded(name: str) -> Path:
    """The hub is asked only for a model that is not in its cache yet."""
    with extra("semantic"):
        import huggingface_hub as hub
    if isinstance(hub.try_to_load_from_cache(name, "tokenizer.json"), str):
        for weights in _WEIGHTS:
            found = hub.try_to_load_from_cache(name, weights)
            if isinstance(found, str):
                return Path(found.removesuffix(weights))
    files = hub.list_repo_files(name)
    weights = next((each for each in _WEIGHTS if each in files), _WEIGHTS[0])
    return Path(hub.snapshot_download(name, allow_patterns=["*.json", f"{weights}*"]))


_NETWORKS: weakref.WeakSet[Network] = weakref.WeakSet()


def _after_fork() -> None:
    for network in _NETWORKS:
        network.abandon_session()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
