"""Text to terms. Text is cut into *words*, and each word gives one or more *terms*."""

from functools import cache

import Stemmer

from searchstore.analysis.analyzer import Analyzer, Reading, Token, WhitespaceAnalyzer
from searchstore.analysis.folding import spelling
from searchstore.analysis.korean.segmenters import Pairs, PairsAndMorphemes
from searchstore.analysis.standard import StandardAnalyzer
from searchstore.errors import SettingsError

__all__ = ["DEFAULT_ANALYZER", "Analyzer", "Reading", "Token", "forget_words", "get_analyzer", "spelling"]

DEFAULT_ANALYZER = "english"

_ANALYZERS: dict[tuple[str, tuple[str, ...], tuple[str, ...]], Analyzer] = {}
"""Stores with the same settings share one."""


def get_analyzer(name: str, protected: tuple[str, ...] = (), stop_words: tuple[str, ...] = ()) -> Analyzer:
    """`protected` words are not stemmed, and `stop_words` are added to the language's."""
    key = (name, protected, stop_words)
    analyzer = _ANALYZERS.get(key)
    if analyzer is None:
        analyzer = _new_analyzer(name, frozenset(protected))
        analyzer.own_stop_words = frozenset(stop_words)
    return _ANALYZERS.setdefault(key, analyzer)


_morphemes = cache(PairsAndMorphemes)
"""Kiwi takes seconds to load."""


def forget_words() -> None:
    """Give back the memory that the analyzers keep of the words that they have seen."""
    for analyzer in list(_ANALYZERS.values()):
        analyzer.forget()


def _new_analyzer(name: str, protected: frozenset[str]) -> Analyzer:
    if name == "whitespace":
        return WhitespaceAnalyzer()
    if name == "simple":
        return StandardAnalyzer(None, Pairs(), protected)
    if name == "korean":
        return StandardAnalyzer("english", _morphemes(), protected)
    if name in Stemmer.algorithms():
        return StandardAnalyzer(name, Pairs(), protected)
    names = ", ".join(["simple", "korean", "whitespace", *Stemmer.algorithms()])
    raise SettingsError(f"unknown analyzer {name!r}; choose from {names}")
