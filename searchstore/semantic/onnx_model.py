"""A sentence model in ONNX, from Hugging Face or from a folder."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from searchstore.arrays import Floats
from searchstore.errors import MissingExtraError, ModelError
from searchstore.semantic.network import Network

_POOLINGS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda tokens: tokens.mean(0),
    "max": lambda tokens: tokens.max(0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
_USUAL_TOKENS = 256
"""Sentence models are seldom trained on more, whatever their tokenizer allows."""
MOST_PARTS = 200
"""A document with more stretches than this has this many of them embedded, evenly spread."""

# Conversions to ONNX often leave out the files that say how a model is used, so the usual families are known by name.
_PROMPTS = {
    "e5-": {"query": "query: ", "document": "passage: "},
    "nomic-embed": {"query": "search_query: ", "document": "search_document: "},
    "-en-v1.5": {"query": "Represent this sentence for searching relevant passages: "},
}
_POOLED_BY_FIRST_TOKEN = ("bge-", "arctic-embed", "mxbai-embed")


class OnnxModel:
    def __init__(self, name: str) -> None:
        try:
            self._network = Network(name)
            self._tokenizer = self._network.tokenizer
            self._read_settings(Path(name).name.lower())
        except MissingExtraError:
            raise
        except Exception as error:  # The hub, the tokenizer and the runtime each have errors of their own.
            raise ModelError(
                f"cannot load the embedder {name!r}: {error}; searching with meaning=0 needs none"
            ) from error

    def _read_settings(self, name: str) -> None:
        settings = self._network.settings
        longest = int(settings("tokenizer_config.json").get("model_max_length", _USUAL_TOKENS))
        self._limit = settings("sentence_bert_config.json").get("max_seq_length") or min(_USUAL_TOKENS, longest)
        prompts = settings("config_sentence_transformers.json").get("prompts") or {}
        of_family = next((each for family, each in _PROMPTS.items() if family in name), {})
        self._prompts = prompts if any(prompts.values()) else of_family
        self._pool = None if "sentence_embedding" in self._network.outputs else self._pooling(name)
        wrapped = self._tokenizer.encode("a").ids
        bare = self._tokenizer.encode("a", add_special_tokens=False).ids
        at = wrapped.index(bare[0])
        self._before = wrapped[:at]
        self._after = wrapped[at + len(bare) :]

    def query(self, text: str) -> Floats:
        return self._parts(text, self._prompts.get("query", ""))[0]  # type: ignore[no-any-return]

    def queries(self, texts: list[str]) -> Floats:
        return np.array([*map(self.query, texts)])

    def documents(self, texts: list[str]) -> list[Floats]:
        return [self._parts(text, self._prompts.get("document") or self._prompts.get("passage", "")) for text in texts]

    def _parts(self, text: str, prompt: str) -> Floats:
        """A vector for each stretch that fits the model. The last one reaches back, so that none is a mere scrap."""
        head, ids = (self._tokenizer.encode(each, add_special_tokens=False).ids for each in (prompt.strip(), text))
        room = max(1, self._limit - len(self._before) - len(self._after) - len(head))
        starts = np.linspace(0, max(0, len(ids) - room), min(MOST_PARTS, max(1, -(-len(ids) // room)))).astype(int)
        return np.array([self._run([*self._before, *head, *ids[at : at + room], *self._after]) for at in starts])

    def _run(self, ids: list[int]) -> Any:
        outputs = self._network.run(ids)
        if self._pool is None:
            return outputs["sentence_embedding"]
        tokens = next(iter(outputs.values()))
        return tokens if tokens.ndim == 1 else self._pool(tokens)

    def _pooling(self, name: str) -> Callable[[Any], Any]:
        """How the tokens' vectors become one. A model that asks for more than that is refused."""
        for module in self._network.settings("modules.json"):
            kind = module["type"].rpartition(".")[2]
            if kind not in _PLAIN_MODULES:
                raise ValueError(f"its {kind} module is not supported; export it with a sentence_embedding output")
        pooling = self._network.settings("1_Pooling/config.json")
        if not pooling.get("include_prompt", True) and any(self._prompts.values()):
            raise ValueError("pooling without the prompt is not supported")
        flags = [
            key.removeprefix("pooling_mode_") for key, is_on in pooling.items() if is_on is True and "mode_" in key
        ]
        usual = "cls" if any(family in name for family in _POOLED_BY_FIRST_TOKEN) else "mean"
        modes = pooling.get("pooling_mode") or [re.sub("_tokens?$", "", flag) for flag in flags] or usual
        mode = modes if isinstance(modes, str) else " and ".join(modes)
        if mode not in _POOLINGS:
            raise ValueError(f"pooling by {mode} is not supported, only by {', '.join(_POOLINGS)}")
        return _POOLINGS[mode]
