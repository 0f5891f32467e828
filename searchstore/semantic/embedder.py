"""A store's embedder, and the form in which its vectors are kept."""

import hashlib
import os
import textwrap
import threading
from collections.abc import Callable, Mapping
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from searchstore.analysis.encoded import without_encoded
from searchstore.arrays import Floats, Ints
from searchstore.errors import ModelError, SettingsError
from searchstore.fields import FieldRules, is_naming
from searchstore.semantic.calibration import UNRELATED
from searchstore.semantic.calling import called


class Embeddings(Protocol):
    """What LangChain's embeddings have."""

    def embed_documents(self, texts: list[str]) -> Any: ...

    def embed_query(self, text: str) -> Any: ...


type EmbedderChoice = str | os.PathLike[str] | Callable[[list[str]], Any] | Embeddings
"""A model's name on Hugging Face, a folder, a function from a list of texts to their vectors, or such an object."""

TEXTS_PER_CALL = 64
_QUERIES_TO_A_SERVICE = 3
_SAME_DIRECTION = 0.99
"""A model gives one text vectors whose cosine is at least this, whatever its batch or its hardware."""
_STRETCH_CHARACTERS = 1_000
"""A function's limit is unknown. It is given a long text in stretches of this size, which any model can read."""


class Embedded(NamedTuple):
    """One document's vectors."""

    digest: int
    vectors: list[bytes]


class _Foreign:
    """The user's own function or object."""

    def __init__(self, given: Any) -> None:
        self._embed_documents = getattr(given, "embed_documents", given)
        self._embed_query = getattr(given, "embed_query", None)

    def query(self, text: str) -> Floats:
        return self.queries([text])[0]  # type: ignore[no-any-return]

    def queries(self, texts: list[str]) -> Floats:
        if self._embed_query is None:
            return self._called(texts)
        return _checked([self._embed_query(text) for text in texts], len(texts))

    def documents(self, texts: list[str]) -> list[Floats]:
        parts = [
            textwrap.wrap(text, _STRETCH_CHARACTERS) if len(text) > _STRETCH_CHARACTERS else [text] for text in texts
        ]
        vectors = self._called([part for each in parts for part in each])
        return np.split(vectors, np.cumsum([*map(len, parts)])[:-1])

    def _called(self, texts: list[str]) -> Floats:
        batches = [[*some] for some in batched(texts, TEXTS_PER_CALL, strict=False)]
        return np.concatenate([_checked(self._embed_documents(some), len(some)) for some in batches])


def _checked(given: Any, count: int) -> Floats:
    try:
        vectors = np.array(given if hasattr(given, "__len__") else list(given), np.float32)
    except TypeError, ValueError:
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
        raise ModelError(f"for {count} texts, the embedder must give as many finite vectors of one size")
    return vectors


class Embedder:
    """It loads its model when first used. The store's saved settings say which that is, unless it is a function."""

    def __init__(self, given: EmbedderChoice | None = None) -> None:
        is_foreign = callable(given) or (hasattr(given, "embed_documents") and hasattr(given, "embed_query"))
        if not (given is None or is_foreign or (isinstance(given, str | os.PathLike) and given)):
            raise SettingsError(
                "the embedder must be a model's name, a folder, a function, or an object with embed_documents and "
                f"embed_query; not {given!r}"
            )
        self._function = _Foreign(given) if is_foreign else None
        self.name = model_name(os.fspath(given)) if isinstance(given, str | os.PathLike) else None
        self.given = given
        self.verified: object = None
        """The identity of the saved settings whose vectors this embedder is known to have made."""
        self._loaded: dict[str, Any] = {}
        self._lock = threading.Lock()

    def settings(self, name: str | None) -> dict[str, Any]:
        """What a store saves: the name, a vector's size, and for each script the mean cosine of unrelated texts."""
        settings = called("embedder", self._measured, name)
        self.verified = identity_of(settings)
        return settings

    def _measured(self, name: str | None) -> dict[str, Any]:
        model = self._model({"name": name})
        baselines = {}
        for script, texts in UNRELATED.items():
            documents = _unit(np.concatenate(model.documents(texts)))
            cosines = (
                _unit(model.queries(texts[:_QUERIES_TO_A_SERVICE] if hasattr(self.given, "embed_query") else texts))
                @ documents.T
            )
            baselines[script] = min(0.99, float(cosines[~np.eye(*cosines.shape, dtype=np.bool_)].mean()))
        return {"name": name, "dimensions": documents.shape[1], "baselines": baselines, "drawn": os.urandom(4).hex()}

    def query(self, saved: Mapping[str, Any], text: str) -> Ints:
        return _quantized(saved, called("embedder", lambda: self._model(saved).query(text))[None])[0]  # type: ignore[no-any-return]

    def documents(self, saved: Mapping[str, Any], texts: list[str]) -> list[list[bytes]]:
        found = called("embedder", lambda: self._model(saved).documents(texts)) if texts else []
        return [[vector.tobytes() for vector in _quantized(saved, parts)] for parts in found]

    def reproduces(self, saved: Mapping[str, Any], samples: Mapping[str, bytes]) -> bool:
        """Whether it gives these texts the first vectors that the store has for them."""
        for old, (new, *_) in zip(samples.values(), self.documents(saved, [*samples]), strict=True):
            pair = (
                _unit(np.frombuffer(old + new, np.int8).reshape(2, -1).astype(np.float64))
                if len(old) == len(new)
                else None
            )
            if old != new and (pair is None or pair[0] @ pair[1] < _SAME_DIRECTION):
                return False
        return True

    def forget(self) -> None:
        self._loaded = {}

    def _model(self, saved: Mapping[str, Any]) -> Any:
        name = saved["name"]
        if name is None:
            if self._function is None:
                raise SettingsError(
                    "this store's embedder is a function or an object; "
                    "give it as embedder= again, or search with meaning=0"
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


def identity_of(saved: Mapping[str, Any] | None) -> object:
    """What tells the settings that one `reindex` saved from those of another."""
    return saved and (saved["name"], saved["baselines"], saved.get("drawn"))


def embedded_as(vector: list[float]) -> Embedded:
    """A document's own vector, as it is stored."""
    packed = quantized(np.array([vector]))[0].tobytes()
    return Embedded(digest_of(f"\0{packed.hex()}"), [packed])  # No text holds NUL, so none shares this digest.


def model_name(given: str) -> str:
    is_folder = Path(given).expanduser().is_dir() or given.startswith((".", "~", "/"))
    return str(Path(given).expanduser().resolve()) if is_folder else given


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    return unit


def _quantized(saved: Mapping[str, Any], vectors: Floats) -> Ints:
    if vectors.shape[1] != saved["dimensions"]:
        raise ModelError(
            f"the embedder gives vectors of {vectors.shape[1]} numbers, and the store's have {saved['dimensions']}; "
            "change the store's with `searchstore reindex --embedder` or store.reindex(embedder=…)"
        )
    return quantized(vectors)


def quantized(vectors: Floats) -> Ints:
    """Signed bytes, scaled so that each vector's largest is 127. A cosine does not depend on the scale."""
    scaled: Ints = np.rint(127 * vectors / np.abs(vectors).max(1, keepdims=True).clip(1e-30)).astype(np.int8)
    return scaled
