"""A store's embedder, and the form in which its vectors are kept."""

import hashlib
import os
import textwrap
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from searchstore.analysis.encoded import without_encoded
from searchstore.arrays import Floats, Ints
from searchstore.errors import SettingsError
from searchstore.fields import FieldRules, is_naming
from searchstore.semantic.calibration import UNRELATED

type EmbedderChoice = str | os.PathLike[str] | Callable[[list[str]], Any]
"""A model's name on Hugging Face, a folder, or a function from a list of texts to their vectors."""

_STRETCH_CHARACTERS = 1_000
"""A function's limit is unknown. It is given a long text in stretches of this size, which any model can read."""


class Embedded(NamedTuple):
    """One document's vectors."""

    digest: int
    vectors: list[bytes]


class _Function:
    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function

    def query(self, text: str) -> Floats:
        return self._called([text])[0]  # type: ignore[no-any-return]

    def documents(self, texts: list[str]) -> list[Floats]:
        parts = [
            textwrap.wrap(text, _STRETCH_CHARACTERS) if len(text) > _STRETCH_CHARACTERS else [text] for text in texts
        ]
        vectors = self._called([part for each in parts for part in each])
        return np.split(vectors, np.cumsum([*map(len, parts)])[:-1])

    def _called(self, texts: list[str]) -> Floats:
        given = self._function(texts)
        try:
            vectors = np.array(given if hasattr(given, "__len__") else list(given), np.float32)
        except TypeError, ValueError:
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise SettingsError(f"for {len(texts)} texts, the embedder must give as many finite vectors of one size")
        return vectors


class Embedder:
    """It loads its model when first used. The store's saved settings say which that is, unless it is a function."""

    def __init__(self, given: EmbedderChoice | None = None) -> None:
        if not (given is None or callable(given) or (isinstance(given, str | os.PathLike) and given)):
            raise SettingsError(f"the embedder must be a model's name, a folder or a function, not {given!r}")
        self._function = _Function(given) if callable(given) else None
        self.name = None if given is None or callable(given) else _name_of(os.fspath(given))
        self.is_given = given is not None
        self._loaded: dict[str, Any] = {}
        self._lock = threading.Lock()

    def settings(self) -> dict[str, Any]:
        """What a store saves: the name, a vector's size, and for each script the mean cosine of unrelated texts."""
        model, baselines = self._model({"name": self.name}), {}
        for script, texts in UNRELATED.items():
            documents = _unit(np.concatenate(model.documents(texts)))
            cosines = _unit(np.array([model.query(text) for text in texts])) @ documents.T
            baselines[script] = min(0.99, float(cosines[~np.eye(len(texts), dtype=np.bool_)].mean()))
        return {"name": self.name, "dimensions": documents.shape[1], "baselines": baselines}

    def query(self, saved: Mapping[str, Any], text: str) -> Ints:
        return _quantized(saved, self._model(saved).query(text)[None])[0]  # type: ignore[no-any-return]

    def documents(self, saved: Mapping[str, Any], texts: list[str]) -> list[list[bytes]]:
        found = self._model(saved).documents(texts) if texts else []
        return [[vector.tobytes() for vector in _quantized(saved, parts)] for parts in found]

    def forget(self) -> None:
        self._loaded = {}

    def _model(self, saved: Mapping[str, Any]) -> Any:
        if (name := saved["name"]) is None:
            if self._function is None:
                raise SettingsError(
                    "this store's embedder is a function; give it as embedder= again, or search with meaning=0"
                )
            return self._function
        with self._lock:
            if name not in self._loaded:
                from searchstore.semantic.onnx_model import OnnxModel

                self._loaded = {name: OnnxModel(name)}
            return self._loaded[name]


def text_of(rules: FieldRules, values: dict[str, list[Any]]) -> str:
    """All that is searched of a document, its title first."""
    texts = sorted(rules.texts(values), key=lambda pair: not is_naming(pair[0]))
    return "\n".join(filter(None, dict.fromkeys(" ".join(without_encoded(text).split()) for _, text in texts)))


def digest_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _name_of(given: str) -> str:
    is_folder = Path(given).expanduser().is_dir() or given.startswith((".", "~", "/"))
    return str(Path(given).expanduser().resolve()) if is_folder else given


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    return unit


def _quantized(saved: Mapping[str, Any], vectors: Floats) -> Ints:
    """Signed bytes, scaled so that each vector's largest is 127. A cosine does not depend on the scale."""
    if vectors.shape[1] != saved["dimensions"]:
        raise SettingsError(
            f"the embedder gives vectors of {vectors.shape[1]} numbers, and the store's have {saved['dimensions']}; "
            "change the store's with `searchstore reindex --embedder` or store.reindex(embedder=…)"
        )
    scaled: Ints = np.rint(127 * vectors / np.abs(vectors).max(1, keepdims=True).clip(1e-30)).astype(np.int8)
    return scaled
