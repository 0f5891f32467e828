"""Cuts a Korean word into terms: pairs of syllables, and with Kiwi its morphemes too."""

import warnings
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from searchstore.analysis.analyzer import Reading, Token
from searchstore.analysis.folding import lowered, spelling
from searchstore.analysis.korean.letters import is_hangul
from searchstore.analysis.korean.particles import ENDS_MANY_NOUNS, PARTICLES, without_particle
from searchstore.analysis.korean.verbs import is_common_stem, verb_stem, without_light_verb
from searchstore.extras import extra

_DOUBTFUL_ENDINGS = ENDS_MANY_NOUNS | {"이", "가", "한", "할", "함", "해", "하", "다"}
"""These may belong to the word: 고양이 is a cat and 고양 a city, and 유통기한 is no form of 유통기하다."""
_MOST_RESPACED_PAIRS = 11

_QUESTION_WORDS = ("무엇", "누구", "어디", "얼마", "어떻", "어떠", "어땠", "언제", "뭔가", "뭔데", "뭔지", "뭐")
_STOP_WORDS = PARTICLES | frozenset(
    """뭘 뭔 무슨 누가 누굴 왜 왜요 어떤 어느 어때 어때요 어째서 몇 내 제 그 저 이게 그게 이건 그건 이거
    그거 좀 및 등 또는 그리고 대해 대한 대해서 대하여 관해 관한 알려줘 알려주세요 것 것은 것이 것을 수""".split()
)
_EMPTY_STEMS = frozenset("하 되 있".split())


class Base(NamedTuple):
    """What a word is about, without the grammar that is written onto it."""

    stem: str
    is_verb: bool


def base(word: str) -> Base:
    noun, verb = without_particle(word), verb_stem(word)
    if len(word) - len(noun) > 1 and not is_common_stem(verb):
        verb = None  # 책입니다 ends like a verb, but 보입니다 is one.
    if verb := verb or (verb_stem(noun) if noun != word and is_common_stem(verb_stem(noun)) else None):
        return Base(without_light_verb(verb.removesuffix("이") if "이었" in word and len(verb) > 1 else verb), True)
    if noun == word == without_light_verb(word) and len(word) > 2:
        return Base(word.removesuffix("다"), False)  # This is the form in a dictionary, or a name such as 캐나다.
    return Base(without_light_verb(noun), False)


def is_stop_word(word: str) -> bool:
    if word in _STOP_WORDS or word.startswith(_QUESTION_WORDS):
        return True
    stem, is_verb = base(word)
    return is_verb and stem in _EMPTY_STEMS


def _pairs(word: str) -> list[str]:
    return [word[at : at + 2] for at in range(len(word) - 1)]


class Pairs:
    """Pairs of syllables, so that a noun is found inside any compound. It needs no dictionary."""

    def __init__(self) -> None:
        self.releases: dict[str, str] = {}

    def tokens(self, written: str) -> list[Token]:
        """All of a word's terms share one position, and each marks the whole word."""
        word = lowered(written)
        terms = self._terms(word) if is_hangul(word) else []
        return [Token(term, 0, 1, 0, len(written), "" if n else word) for n, term in enumerate(terms)]

    def _terms(self, word: str) -> list[str]:
        """The word's own pairs, and what they lack of its stem: 책 for 책을, and 마시 for 마셨다."""
        pairs, stem = _pairs(word), base(word).stem
        lone = [word[0]] if len(without_particle(word)) == 1 else []
        return [*pairs, *(term for term in dict.fromkeys([*lone, stem[-2:]]) if term not in pairs)]

    def reading(self, written: str) -> Reading:
        """The path has a route for each way to put spaces in the word, so 무선이어폰 is whole in 무선 이어폰."""
        word = lowered(written)
        stem, is_verb = base(word)
        ending, first_pair = word[len(stem) :], _pairs(word)[:1]
        needed = _pairs(stem) or [stem]
        terms = finders = needed
        doubtful = [word[len(stem) - 1 : len(stem) + 1]] if ending in _DOUBTFUL_ENDINGS and not is_verb else []
        if len(stem) == 1:
            terms = [stem, *(first_pair or ([word] if word != stem else []))]
            finders = needed if is_verb else terms
            if ending in ENDS_MANY_NOUNS and not is_verb:  # 포도 is more likely a word of its own than 포.
                needed, doubtful = _pairs(word), []
        # A space takes away the one pair that would have straddled it.
        last = len(needed) + 1
        spaces = range(2, len(needed)) if len(needed) <= _MOST_RESPACED_PAIRS else ()
        path, tail = [], []
        for start, end in combinations([0, *spaces, last], 2):
            path += [Token(term, start, end - start, 0, len(written), "") for term in needed[start : end - 1]]
            tail += [Token(term, start, end - start, 0, len(written), "") for term in doubtful if end == last]
        return Reading(tuple(terms), tuple(finders), tuple(path), tuple(tail))

    def completion(self, word: str, typed: str | None) -> tuple[str, ...]:
        """The terms of as much of the word as the keystrokes cover, or of its stem."""
        if typed is None:
            stem = base(word).stem
            return tuple(_pairs(stem) or [stem])
        covered = next((end for end in range(1, len(word)) if len(spelling(word[:end])) >= len(typed)), len(word))
        if covered == 1 and len(without_particle(word)) == 1:
            return (word[0],)
        return tuple(_pairs(word[: max(2, covered)]))


class PairsAndMorphemes(Pairs):
    """The pairs, and the content morphemes that Kiwi finds, which bring irregular forms together too."""

    _CONTENT_TAGS = ("NNG", "NNP", "NR", "VV", "VA", "XR", "MAG")
    _MARK = "·"
    """Ends a morpheme's term, which keeps it apart from a pair that is spelled the same."""

    def __init__(self) -> None:
        with extra("korean"):
            import kiwipiepy
        self._module = kiwipiepy
        self.releases = {"kiwipiepy": kiwipiepy.__version__.rpartition(".")[0]}

    @cached_property
    def _kiwi(self) -> Any:
        """It gets no worker threads, which a forked child would wait for at exit. Kiwi warns about that choice."""
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return self._module.Kiwi(num_workers=0, load_multi_dict=False)

    def _morphemes(self, word: str) -> list[str]:
        return [each.form + self._MARK for each in self._kiwi.tokenize(word) if each.tag.startswith(self._CONTENT_TAGS)]

    def _terms(self, word: str) -> list[str]:
        return super()._terms(word) + self._morphemes(word)

    def reading(self, written: str) -> Reading:
        pairs, morphemes = super().reading(written), tuple(self._morphemes(lowered(written)))
        return pairs._replace(finders=pairs.finders + morphemes, variant=morphemes)
