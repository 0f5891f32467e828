"""Text to terms. Text is cut into *words*, and each word gives one or more *terms*."""

import Stemmer

from searchstore.analysis.analyzer import Analyzer, Reading, Token, WhitespaceAnalyzer
from searchstore.analysis.folding import spelling
from searchstore.analysis.korean.segmenters import Pairs, PairsAndMorphemes
from searchstore.analysis.standard import StandardAnalyzer
from searchstore.errors import SettingsError

__all__ = ["DEFAULT_ANALYZER", "Analyzer", "Reading", "Token", "forget_words", "get_analyzer", "spelling"]

DEFAULT_ANALYZER = "english"

_ANALYZERS: dict[str, Analyzer] = {}
"""Stores share them, since Kiwi takes seconds to load."""


def get_analyzer(name: str) -> Analyzer:
    return _ANALYZERS.get(name) or _ANALYZERS.setdefault(name, _new_analyzer(name))


def forget_words() -> None:
    """Give back the memory that the analyzers keep of the words that they have seen."""
    for analyzer in list(_ANALYZERS.values()):
        analyzer.forget()


def _new_analyzer(name: str) -> Analyzer:
    if name == "whitespace":
        return WhitespaceAnalyzer()
    if name == "simple":
        return StandardAnalyzer(None, Pairs())
    if name == "korean":
        return StandardAnalyzer("english", PairsAndMorphemes())
    if name in Stemmer.algorithms():
        return StandardAnalyzer(name, Pairs())
    names = ", ".join(["simple", "korean", "whitespace", *Stemmer.algorithms()])
    raise SettingsError(f"unknown analyzer {name!r}; choose from {names}")
