"""Text to terms. Text is cut into *words*, and each word gives one or more *terms*."""

from functools import cache

import Stemmer

from searchstore.analysis.analyzer import Analyzer, Reading, Token, WhitespaceAnalyzer
from searchstore.analysis.folding import spelling
from searchstore.analysis.hangul import Bigrams, Morphemes
from searchstore.analysis.standard import StandardAnalyzer
from searchstore.errors import SettingsError

__all__ = ["DEFAULT_ANALYZER", "Analyzer", "Reading", "Token", "get_analyzer", "spelling"]

DEFAULT_ANALYZER = "english"


@cache
def get_analyzer(name: str) -> Analyzer:
    if name == "whitespace":
        return WhitespaceAnalyzer()
    if name == "simple":
        return StandardAnalyzer(None, Bigrams())
    if name == "korean":
        return StandardAnalyzer("english", Morphemes())
    if name in Stemmer.algorithms():
        return StandardAnalyzer(name, Bigrams())
    names = ", ".join(["simple", "korean", "whitespace", *Stemmer.algorithms()])
    raise SettingsError(f"unknown analyzer {name!r}; choose from {names}")
