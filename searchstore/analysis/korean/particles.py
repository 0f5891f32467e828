"""The particles, and the forms of 이다, that are written onto the end of a noun."""

from searchstore.analysis.korean.letters import final


def _stacked(cases: str) -> frozenset[str]:
    """Each of these particles, which end in a vowel, with those that can follow it: 에서부터는."""
    ranges = ("", "부터", "까지")
    last = ("", "는", "도", "만", "의")
    return frozenset(case + span + end for case in cases.split() for span in ranges for end in last)


_AFTER_CONSONANT = _stacked("으로 으로서 으로써") | frozenset(
    """이 은 을 과 과의 과는 과도 이나 이란 이랑 이라는
    은요 이야 이에요 이죠 이라고 이라서 이었어 이었어요 이었다 이었는데 이며 이고 이지만 이라면 이라도 이든지""".split()
)
_AFTER_VOWEL = frozenset(
    """가 는 를 와 와의 와는 와도 란 랑 라는 는요 야 예요 였어 였어요 였다 였는데 라도 든지""".split()
)
_AFTER_VOWEL_OR_RIEUL = _stacked("로 로서 로써")
_AFTER_ANY = _stacked("에 에서 에게 에게서 한테 한테서 께서 부터 까지") | frozenset(
    """의 도 만 만으로 께 보다 보다는 보다도 처럼 마다 만큼 조차 밖에 대로 이다 입니다 입니까 인데 인데요
    인가 인가요 인지 일까 일까요 들 들이 들은 들을 들의 들에게 들도 들과""".split()
)
PARTICLES = _AFTER_CONSONANT | _AFTER_VOWEL | _AFTER_VOWEL_OR_RIEUL | _AFTER_ANY
ENDS_MANY_NOUNS = frozenset("도 의 로 만 과 와 들 란 랑 께 이다 야 인지 인가 라도 대로".split())
"""Particles that are as likely to be a noun's own last syllable, as in 포도 or 회의."""

ALSO_WORDS = frozenset("이란 인지 인가 과도 보다 이랑 대로".split())
"""Standing alone, these mean something else: 이란 is Iran."""

_LONGEST = max(map(len, PARTICLES))


def without_particle(word: str) -> str:
    """A particle must suit the syllable before it: 사과 is no 사 + 과, because 사 would take 와."""
    for size in range(min(_LONGEST, len(word) - 1), 0, -1):
        particle = word[-size:]
        if particle in PARTICLES and _can_follow(particle, final(word[-size - 1])):
            return word[:-size]
    return word


def _can_follow(particle: str, consonant: str) -> bool:
    if particle in _AFTER_VOWEL_OR_RIEUL:
        return consonant in ("", "ㄹ")
    return particle in _AFTER_ANY or (particle in _AFTER_CONSONANT) == bool(consonant)
