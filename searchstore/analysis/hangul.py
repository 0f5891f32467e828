"""Korean words: their particles, their keystrokes, and two ways to cut them into terms."""

import unicodedata
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol

from searchstore.extras import extra

_AFTER_CONSONANT = (
    "이 은 을 과 과의 과는 과도 으로 으로는 으로도 으로의 으로서 으로써 으로부터 이나 이란 이랑 이라는 "
    "은요 이야 이에요 이죠 이라고 이라서 이었어 이었어요 이었다 이었는데"
)
_AFTER_VOWEL = "가 는 를 와 와의 와는 와도 란 랑 라는 는요 야 예요 였어 였어요 였다 였는데"
_AFTER_VOWEL_OR_RIEUL = "로 로는 로도 로의 로서 로써 로부터"
_AFTER_ANY = (
    "의 에 도 만 에는 에도 에만 에서 에서는 에서도 에서만 에서의 에게 에게는 에게도 에게서 한테 한테서 께 께서 "
    "부터 부터는 까지 까지는 까지의 보다 처럼 마다 만큼 조차 밖에 이다 입니다 인데 "
    "들 들이 들은 들을 들의 들에게 들도 들과"
)
_RIEUL = 8
_FINALS = {
    **dict.fromkeys(_AFTER_CONSONANT.split(), range(1, 28)),
    **dict.fromkeys(_AFTER_VOWEL.split(), (0,)),
    **dict.fromkeys(_AFTER_VOWEL_OR_RIEUL.split(), (0, _RIEUL)),
    **dict.fromkeys(_AFTER_ANY.split(), range(28)),
}
"""Each particle, and the final consonants that it can follow. 사과 is no 사 + 과, because 사 would take 와."""

PARTICLES = frozenset(_FINALS)
_ENDS_MANY_NOUNS = frozenset(["도", "의", "로", "만", "과", "와", "들", "란", "랑", "께", "이다", "야"])
_TWO_KEYS = dict(zip("ㅘㅙㅚㅝㅞㅟㅢ", ["ㅗㅏ", "ㅗㅐ", "ㅗㅣ", "ㅜㅓ", "ㅜㅔ", "ㅜㅣ", "ㅡㅣ"], strict=True))


def is_hangul(word: str) -> bool:
    first = word[:1]
    return "가" <= first <= "힣" or "\u1100" <= first <= "\u11ff" or "ㄱ" <= first <= "ㆎ"


def without_particle(word: str) -> str:
    for size in range(min(4, len(word) - 1), 0, -1):
        if (ord(word[-size - 1]) - ord("가")) % 28 in _FINALS.get(word[-size:], ()):
            return word[:-size]
    return word


@cache
def _keys() -> dict[int, str]:
    """Each modern jamo as the keys that type it, so that a final ㅍ equals the ㅍ that begins the next syllable."""
    keys = {}
    for code in (*range(0x1100, 0x1113), *range(0x1161, 0x1176), *range(0x11A8, 0x11C3)):
        names = unicodedata.name(chr(code)).split()[-1].split("-")
        letters = (unicodedata.lookup(f"HANGUL LETTER {name}") for name in names)
        keys[code] = "".join(_TWO_KEYS.get(letter, letter) for letter in letters)
    return keys


def keystrokes(word: str) -> str:
    return unicodedata.normalize("NFD", word).translate(_keys()) if is_hangul(word) else word


class Piece(NamedTuple):
    term: str
    end: int
    """How many of the word's syllables it takes to reach the piece's end."""


class Segmenter(Protocol):
    versions: tuple[str, ...]
    straddling: int
    """How many of a word's terms a space in it would take away."""

    def pieces(self, word: str) -> list[Piece]:
        """The terms under which a word is indexed."""

    def query(self, word: str) -> tuple[list[str], list[str], list[str]]:
        """The terms that find the word, those that the whole word needs, and those of a doubtful ending."""


class Bigrams:
    """Pairs of syllables, and a lone syllable where that is all that a particle leaves. It needs no dictionary."""

    versions: tuple[str, ...] = ()
    straddling = 1

    def pieces(self, word: str) -> list[Piece]:
        pairs = [Piece(word[end - 2 : end], end) for end in range(2, len(word) + 1)]
        return [Piece(word[0], 1), *pairs] if len(without_particle(word)) == 1 else pairs

    def query(self, word: str) -> tuple[list[str], list[str], list[str]]:
        stem = without_particle(word)
        particle = word[len(stem) :]
        terms = [piece.term for piece in self.pieces(word)]
        doubtful = particle in _ENDS_MANY_NOUNS or particle in ("이", "가")  # 고양이 is a cat, and 고양 a city.
        if len(stem) == 1 and particle in _ENDS_MANY_NOUNS:  # 포도 is more likely a word of its own than 포.
            return terms[:2], terms[1:], []
        size = max(1, len(stem) - 1)
        return terms[: 2 if len(stem) == 1 else size], terms[:size], terms[size : size + 1] if doubtful else []


class Morphemes:
    """The content morphemes that Kiwi finds."""

    straddling = 0
    _GRAMMAR = ("J", "E", "XS", "VC", "VX")

    def __init__(self) -> None:
        with extra("korean"):
            import kiwipiepy
        self._module = kiwipiepy
        self.versions: tuple[str, ...] = (kiwipiepy.__version__.rpartition(".")[0],)

    @cached_property
    def _kiwi(self) -> Any:
        return self._module.Kiwi(load_multi_dict=False)

    def pieces(self, word: str) -> list[Piece]:
        morphemes = self._kiwi.tokenize(word)
        content = [Piece(each.form, each.end) for each in morphemes if not each.tag.startswith(self._GRAMMAR)]
        return content or [Piece(word, len(word))]

    def query(self, word: str) -> tuple[list[str], list[str], list[str]]:
        terms = [piece.term for piece in self.pieces(word)]
        return terms, terms, []
