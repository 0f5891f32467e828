"""A sentence model in ONNX, from Hugging Face or from a folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from searchstore.arrays import Floats
from searchstore.errors import SettingsError
from searchstore.extras import extra

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_SETTINGS = (
    "tokenizer.json",
    "tokenizer_config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
)
_USUAL_TOKENS = 256
"""Sentence models are seldom trained on more, whatever their tokenizer allows."""
MOST_PARTS = 200
"""A document with more stretches than this has so many of them embedded, evenly spread."""

# Conversions to ONNX often leave out the files that say how a model is used, so the usual families are known by name.
_PROMPTS = {
    "e5-": {"query": "query: ", "document": "passage: "},
    "nomic-embed": {"query": "search_query: ", "document": "search_document: "},
    "-en-v1.5": {"query": "Represent this sentence for searching relevant passages: "},
}
_POOLED_BY_FIRST_TOKEN = ("bge-", "arctic-embed", "mxbai-embed")


class OnnxModel:
    def __init__(self, name: str) -> None:
        with extra("semantic"):
            import onnxruntime
            import tokenizers
        try:
            folder = Path(name) if Path(name).is_absolute() else _downloaded(name)
            if not (weights := next((folder / each for each in _WEIGHTS if (folder / each).is_file()), None)):
                raise FileNotFoundError(f"it has none of {', '.join(_WEIGHTS)}")
            tokenizer = tokenizers.Tokenizer.from_file(folder / "tokenizer.json")
            tokenizer.truncation = tokenizer.padding = None
            self._tokenizer = tokenizer.compile()
            options = onnxruntime.SessionOptions()
            # Idle workers must not hold a core.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self._read_settings(folder, Path(name).name.lower())
        except Exception as error:  # The hub, the tokenizer and the runtime each have errors of their own.
            raise SettingsError(
                f"cannot load the embedder {name!r}: {error}; searching with meaning=0 needs none"
            ) from error

    def _read_settings(self, folder: Path, name: str) -> None:
        found: list[Any] = [
            json.loads((folder / each).read_bytes()) if (folder / each).is_file() else {} for each in _SETTINGS[1:]
        ]
        tokenizer, sentences, usage, pooling = found
        self._limit = sentences.get("max_seq_length") or min(
            _USUAL_TOKENS, int(tokenizer.get("model_max_length", _USUAL_TOKENS))
        )
        self._prompts = usage.get("prompts") or next((each for family, each in _PROMPTS.items() if family in name), {})
        by_first = pooling.get("pooling_mode_cls_token", any(family in name for family in _POOLED_BY_FIRST_TOKEN))
        self._pooled = (
            slice(1) if by_first else slice(-1, None) if pooling.get("pooling_mode_lasttoken") else slice(None)
        )
        wrapped, bare = self._tokenizer.encode("a").ids, self._tokenizer.encode("a", add_special_tokens=False).ids
        at = wrapped.index(bare[0])
        self._before, self._after = wrapped[:at], wrapped[at + len(bare) :]

    def query(self, text: str) -> Floats:
        return self._parts(text, self._prompts.get("query", ""))[0]  # type: ignore[no-any-return]

    def documents(self, texts: list[str]) -> list[Floats]:
        return [self._parts(text, self._prompts.get("document") or self._prompts.get("passage", "")) for text in texts]

    def _parts(self, text: str, prompt: str) -> Floats:
        """A vector for each stretch that fits the model. The last one reaches back, so that none is a mere scrap."""
        head, ids = (self._tokenizer.encode(each, add_special_tokens=False).ids for each in (prompt.strip(), text))
        room = max(1, self._limit - len(self._before) - len(self._after) - len(head))
        starts = np.linspace(0, max(0, len(ids) - room), min(MOST_PARTS, max(1, -(-len(ids) // room)))).astype(int)
        return np.array([self._run([*self._before, *head, *ids[at : at + room], *self._after]) for at in starts])

    def _run(self, ids: list[int]) -> Any:
        """One text at a time, since a quantized model gives a text other numbers in another batch."""
        tokens = np.array([ids], np.int64)
        known = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        known["position_ids"] = np.arange(len(ids))[None]
        outputs = self._session.run(None, {each.name: known[each.name] for each in self._session.get_inputs()})
        named = dict(zip((each.name for each in self._session.get_outputs()), outputs, strict=True))
        output = named.get("sentence_embedding", outputs[0])[0]
        return output if output.ndim == 1 else output[self._pooled].mean(0)


def _downloaded(name: str) -> Path:
    """The hub is asked only for a model that is not in its cache yet."""
    with extra("semantic"):
        import huggingface_hub as hub
    for weights in _WEIGHTS:
        if isinstance(found := hub.try_to_load_from_cache(name, weights), str) and isinstance(
            hub.try_to_load_from_cache(name, _SETTINGS[0]), str
        ):
            return Path(found.removesuffix(weights))
    files = hub.list_repo_files(name)
    weights = next((each for each in _WEIGHTS if each in files), _WEIGHTS[0])
    return Path(hub.snapshot_download(name, allow_patterns=[*_SETTINGS, f"{weights}*"]))
