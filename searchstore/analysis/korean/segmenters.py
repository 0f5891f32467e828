"""Cuts a Korean word into terms: pairs of syllables, and with Kiwi its morphemes too."""

import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, NamedTuple, override

from searchstore.analysis.analyzer import FEWEST_WEAK_PAIRS, Reading, Token
from searchstore.analysis.folding import lowered, spelling
from searchstore.analysis.korean.letters import is_hangul
from searchstore.analysis.korean.particles import ALSO_WORDS, ENDS_MANY_NOUNS, PARTICLES, without_particle
from searchstore.analysis.korean.verbs import is_common_stem, is_derived, other_stem, verb_stem, without_light_verb
from searchstore.extras import extra

_DOUBTFUL_ENDINGS = ENDS_MANY_NOUNS | {"이", "가", "한", "할", "함", "해", "하", "다"}
"""These may belong to the word: 고양이 is a cat and 고양 a city, and 유통기한 is no form of 유통기하다."""
_MOST_RESPACED_PAIRS = 11

_ENDINGS = frozenset(
    "습니다 습니까 니다 어요 아요 었다 았다 었어요 았어요 었습니다 았습니다 세요 는데 는다 으면".split()
)
_GRAMMAR = frozenset(each for each in (PARTICLES | _ENDINGS) - ALSO_WORDS if len(each) > 1)
"""As words of their own these have a term of their own, so that they do not find every word that ends in them."""

_QUESTION_WORDS = tuple(
    """무엇 무얼 무슨 뭐 뭔 뭘 뭡 누구 누군 어디 어딘 어딜 어딨 언제 언젠 얼마 얼만 어떻 어떠 어떤 어때
    어땠 어느 어쩌 어째 몇 며칠""".split()
)
"""Any word that begins so."""
_STOP_WORDS = (PARTICLES | _ENDINGS) | frozenset(
    """누가 누굴 왜 왜요 왜죠 내 제 그 저 이게 그게 이건 그건 이거 그거 좀 및 등 또는 그리고 대해 대한
    대해서 대하여 관해 관한 알려줘 알려주세요 것 것은 것이 것을 수
    내가 나는 나의 나를 나한테 나에게 제가 저는 저의 저를 저희 네가 너는 우리가 우리는 우리의 우리를""".split()
)
_EMPTY_STEMS = frozenset("하 되 있 궁금".split())


class Base(NamedTuple):
    """What a word is about, without the grammar that is written onto it."""

    stem: str
    is_verb: bool


@lru_cache(1_000)  # A word of a query is asked about four times in a row.
def base(word: str) -> Base:
    noun = without_particle(word)
    verb = verb_stem(word)
    if len(word) - len(noun) > 1 and not is_common_stem(verb):
        verb = None  # 책입니다 ends like a verb, but 보입니다 is one.
    if not verb and noun != word and is_common_stem(verb_stem(noun)):
        verb = verb_stem(noun)
    if verb:
        return Base(without_light_verb(verb.removesuffix("이") if "이었" in word and len(verb) > 1 else verb), True)
    if noun == word == without_light_verb(word) and len(word) > 2:
        return Base(word.removesuffix("다"), False)  # This is the form in a dictionary, or a name such as 캐나다.
    return Base(without_light_verb(noun), False)


def is_stop_word(word: str, attached: bool) -> bool:
    """A word is `attached` where it follows another script with no space, as in SQLite란."""
    if word in ALSO_WORDS:
        return attached
    if word in _STOP_WORDS or word.startswith(_QUESTION_WORDS):
        return True
    stem, is_verb = base(word)
    return (is_verb or word != stem) and stem in _EMPTY_STEMS


def _pairs(word: str) -> list[str]:
    return [word[at : at + 2] for at in range(len(word) - 1)]


def _stem_terms(word: str) -> list[str]:
    """A dash keeps the verb 불- (to blow) apart from the noun 불 (fire), and the particle -에서 from the pair."""
    if word in _GRAMMAR:
        return [f"-{word}"]
    stem, is_verb = base(word)
    return _pairs(stem) or [f"{stem}-" if is_verb and is_common_stem(stem) else stem]


def _other_terms(word: str) -> list[str]:
    """What else the word counts as: a second verb that has this form, or the particle that 에서는 begins with."""
    if word in _GRAMMAR:
        return [f"-{word[:end]}" for end in range(2, len(word)) if word[:end] in _GRAMMAR]
    stem = other_stem(word)
    return [f"{stem}-"] if stem else []


def _spaced_routes(stem: str, pairs: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Each stretch of the stem that may be a word, and its terms. A space takes away the pair that straddles it."""
    last = len(pairs) + 1
    spaces = range(1, last) if 1 < len(pairs) <= _MOST_RESPACED_PAIRS and len(stem) == last else ()
    for start, end in combinations([0, *spaces, last], 2):
        if end - start > 1:
            yield start, end, pairs[start : end - 1]
        elif start == 0 or end == last:
            yield start, end, [stem[start]]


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
        pairs = _pairs(word)
        lone = [word[0]] if len(without_particle(word)) == 1 else []
        stems = dict.fromkeys([*lone, _stem_terms(word)[-1], *_other_terms(word)])
        return [*pairs, *(term for term in stems if term not in pairs)]

    def reading(self, written: str) -> Reading:
        """The path has a route for each way to put spaces in the word, so 무선이어폰 is whole in 무선 이어폰."""
        word = lowered(written)
        stem, is_verb = base(word)
        ending = word[len(stem) :]
        first_pair = _pairs(word)[:1]
        terms = sufficient = needed = _stem_terms(word)
        if word in _GRAMMAR:
            return Reading(tuple(terms), tuple(terms), (Token(terms[0], 0, 1, 0, len(written), ""),))
        variants: tuple[tuple[str, ...], ...] = ()
        if is_verb and is_derived(stem):
            sufficient = needed[:-1]
        doubtful = [word[len(stem) - 1 : len(stem) + 1]] if ending in _DOUBTFUL_ENDINGS and not is_verb else []
        if len(stem) == 1:
            terms = [*needed, *(first_pair or ([word] if word != stem else []))]
            sufficient = needed if is_verb else terms
            if is_verb and len(noun := without_particle(word)) == 1 < len(word) and noun not in needed:
                terms, sufficient, variants = [*terms, noun], [*sufficient, noun], ((noun,),)  # 불을 may be either.
            if ending in ENDS_MANY_NOUNS and not is_verb:  # 포도 is more likely a word of its own than 포.
                needed = _pairs(word)
                doubtful = []
        for other in _other_terms(word):
            sufficient = [*sufficient, other]
            variants = (*variants, (other,))
        path = []
        tail = []
        for start, end, held in _spaced_routes(stem, needed):
            path += [Token(term, start, end - start, 0, len(written), "") for term in held]
            tail += [Token(term, start, end - start, 0, len(written), "") for term in doubtful if end > len(needed)]
        weak = [*dict.fromkeys(needed)] if len({*needed}) >= FEWEST_WEAK_PAIRS and not is_verb else []
        sufficient = [term for term in sufficient if term not in weak]
        # A verb seldom says what a text is about, but its very form is a sign that the text is being quoted.
        scoring = (is_verb and _pairs(word)[: len(stem)]) or terms
        minor = tuple(term for term in terms if term not in scoring)
        return Reading(
            tuple(scoring), tuple(sufficient), tuple(path), tuple(tail), variants, minor=minor, weak=tuple(weak)
        )

    def completion(self, word: str, typed: str | None) -> tuple[str, ...]:
        """The terms of as much of the word as the keystrokes cover, or of its stem."""
        if typed is None:
            return tuple(_stem_terms(word))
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

    @override
    def _terms(self, word: str) -> list[str]:
        return super()._terms(word) + self._morphemes(word)

    @override
    def reading(self, written: str) -> Reading:
        pairs = super().reading(written)
        morphemes = tuple(self._morphemes(lowered(written)))
        if not morphemes or lowered(written) in _GRAMMAR:
            return pairs
        return pairs._replace(sufficient=pairs.sufficient + morphemes, variants=(*pairs.variants, morphemes))
