"""Undoes the regular conjugation of verbs and adjectives: 먹었다 and 먹는 both have the stem 먹.

Some endings only ever follow a verb. Others end nouns too, as 고 does in 먹고 and in 창고, so they are taken for
endings only after one of the common stems that verbs.toml lists.
"""

import re
import tomllib
from pathlib import Path

from searchstore.analysis.korean.letters import final, vowel, with_final, with_vowel

_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _listed(name: str) -> frozenset[str]:
    return frozenset(_LISTS[name].split())


_COMMON_STEMS = _listed("common_stems")
_NOUNS = _listed("nouns")

_AFTER_CONSONANT = _listed("after_consonant")
_AFTER_VOWEL = _listed("after_vowel")
_AFTER_MERGED = {"ㄹ": ("까", "까요", "게", "게요", "래", "래요", "수록", "지"), "ㄴ": ("데", "데요", "가요", "지")}
"""Endings whose first consonant closes the stem's last syllable, as in 갈까요 and 비싼데."""
_DOUBTFUL = _listed("doubtful")
_AFTER_BIEUP = ("니다", "니다만", "니까", "시다")
_ENDINGS = _AFTER_CONSONANT.union(_AFTER_VOWEL, _DOUBTFUL, _AFTER_BIEUP, *_AFTER_MERGED.values())
_STEM_ENDS = ("어지", "아지", "워지", "해지", "러지", "려지", "없", "스럽", "시키", "뜨리")
"""These make a verb or an adjective of what precedes them."""
_SECOND_VERBS = _listed("second_verbs")
_NO_VERBS = ("강아지", "송아지", "망아지")
_AFTER_CONTRACTION = ("요", "서", "도", "야", "라", "줘", "주세요", "")
_UNCONTRACTED = {"ㅘ": "ㅗ", "ㅝ": "ㅜ", "ㅙ": "ㅚ", "ㅕ": "ㅣ", "ㅓ": "ㅡ", "ㅏ": "ㅡ"}
_LIGHT_FORMS = _listed("light_forms")
_ALSO_WITH_RIEUL = {"사": "살", "끄": "끌"}
"""Pairs of stems that are both common. 가는 and 주는 are seldom forms of 갈다 and 줄다, so those are left out."""
_WITH_SIOT = {"지": "짓", "부": "붓", "저": "젓", "그": "긋", "나": "낫"}
"""These stems lose their ㅅ before a vowel. No regular stem leaves that vowel unmerged, so the form gives them away."""
_SYLLABLES = re.compile("[가-힣]*")
_LONGEST = max(map(len, _AFTER_CONSONANT | _LIGHT_FORMS))


def verb_stem(word: str) -> str | None:
    """The stem, if the word is surely a form of a verb or an adjective."""
    if word in _NOUNS or not _SYLLABLES.fullmatch(word):
        return None
    stem = _before_tense(word) or _before_ending(word) or _before_merged_ending(word) or _before_contraction(word)
    if stem and stem not in _COMMON_STEMS:
        stem = _without_auxiliary(stem)
    if stem and stem not in _COMMON_STEMS and not final(stem[-1]):
        with_rieul = stem[:-1] + with_final(stem[-1], "ㄹ")  # 만들다 loses its ㄹ in 만드는 and 만듭니다.
        return with_rieul if with_rieul in _COMMON_STEMS else stem
    return stem


def other_stem(word: str) -> str | None:
    """A stem that may have lost its last consonant here: 사는 is a form of 살다 as well, and 지었다 is one of 짓다."""
    if len(word) < 2:
        return None
    stem = _WITH_SIOT.get(word[0])
    if stem and word[1] in ("아았으은을" if vowel(stem) == "ㅏ" else "어었으은을"):
        return stem if verb_stem(stem + word[1:]) == stem else None
    if final(word[0]) in ("ㄴ", "ㅂ"):
        first = with_final(word[0], "")
    else:
        first = word[0] if word[1] in "는니네나느냐세시셨십" else ""
    return _ALSO_WITH_RIEUL[first] if first in _ALSO_WITH_RIEUL and verb_stem(word) == first else None


def is_common_stem(stem: str | None) -> bool:
    return stem in _COMMON_STEMS


def is_derived(stem: str) -> bool:
    """Whether its last two syllables are grammar, which 헤어지다 shares with 떨어지다."""
    return len(stem) > 2 and stem[-2:] in _STEM_ENDS


def _is_stem(stem: str) -> bool:
    """Whether it is listed, or is made as only a stem is."""
    if stem in _COMMON_STEMS or len(stem) < 3:
        return stem in _COMMON_STEMS
    if stem.endswith(_STEM_ENDS):
        return not stem.endswith(_NO_VERBS)
    return any(stem[at:] in _SECOND_VERBS and _linked(stem[:at]) for at in range(2, len(stem)))


def _linked(head: str) -> str | None:
    """The common stem of a form that another verb can follow: 늘 of 늘어(나다), and 보이 of 보여(주다)."""
    stem = head[:-1] if head[-1] in "아어" else _uncontracted(head)
    return stem if stem != head and stem in _COMMON_STEMS else None


def _without_auxiliary(stem: str) -> str:
    """Without the honorific 시, and without a helping verb as in 찾아주다 and 먹어보다."""
    head = stem[:-1]
    last = stem[-1]
    if head and last == "시" and (head[-1] in "으하" or _is_common(head)):
        return head.removesuffix("으") or stem
    return (head[1:] and last in "주보" and _linked(head)) or stem


def without_light_verb(word: str) -> str:
    """공부하다 and 공부한 are about 공부. A noun of one syllable keeps its verb, as 위하다 is not about 위."""
    for size in range(min(_LONGEST, len(word) - 2), 0, -1):
        if word[-size:] in _LIGHT_FORMS:
            return word[:-size]
    return word


def _before_tense(word: str) -> str | None:
    """No noun has a syllable that ends in ㅆ, so what follows one is all ending."""
    for at, syllable in enumerate(word):
        if syllable == "있":
            return word[: at + 1]
        if final(syllable) == "ㅆ":
            if at and syllable in "았었겠":
                return word[:at]
            if at and syllable == "였" and word[at - 1] == "하":
                return word[:at]
            return _uncontracted(word[:at] + with_final(syllable, ""))
    return None


def _before_ending(word: str) -> str | None:
    for size in range(min(_LONGEST, len(word) - 1), 0, -1):
        stem = word[:-size]
        ending = word[-size:]
        if ending not in _ENDINGS and not ending.startswith("다"):
            continue
        closed = final(stem[-1])
        if merged := _before_split_ending(stem, ending):
            return merged
        if closed == "ㅂ" and ending in _AFTER_BIEUP and stem[-1] != "습":
            return stem[:-1] + with_final(stem[-1], "")
        if closed in ("ㄴ", "ㅇ") and stem[-1] not in "신안":
            continue  # No other stem ends so, and many names do: 런던, 혼다.
        if ending in _AFTER_CONSONANT and closed:
            return stem
        if ending in _AFTER_VOWEL and (len(stem) > 1 or _is_common(stem)):
            return stem
        if ending in ("은", "을", "음", "어", "아") and not closed and not _stays_apart(stem, ending):
            continue
        if ending in _DOUBTFUL and (_is_stem(stem) or (ending == "는" and _is_common(stem))):
            return stem
    return None


def _stays_apart(stem: str, ending: str) -> bool:
    """Whether an ending's vowel may follow the stem's unmerged, as in 되어 and 바꾸어."""
    return ending == "어" and (vowel(stem[-1]) in "ㅚㅟ" or (len(stem) > 1 and vowel(stem[-1]) == "ㅜ"))


def _before_split_ending(head: str, ending: str) -> str | None:
    """The ㄴ of 간다 and the ㄹ of 갈까 belong to the ending. The ㄴ of 신다 does not."""
    closed = final(head[-1])
    if closed == "ㄴ" and ending.startswith("다"):
        return _before_merged_ending(head, certain=len(head) > 1 and _may_end_stem(head[-1]))
    if ending in _AFTER_MERGED.get(closed, ()) and (len(head) > 1 or ending not in _DOUBTFUL | {"래"}):
        return _before_merged_ending(head, certain=len(head) > 2 and head[-1] in "할될한된")
    return None


def _may_end_stem(closed: str) -> bool:
    """Few stems end in another vowel, so 베란다 and 어젠다 are no verbs."""
    return vowel(closed) in "ㅣㅜㅡㅟㅚ" or with_final(closed, "") in "하가오보나내서"


def _before_merged_ending(word: str, certain: bool | None = None) -> str | None:
    """마신 and 마실 carry their ending inside the last syllable. Alone, one such syllable is usually a noun."""
    stem = word[:-1] + with_final(word[-1], "")
    if final(word[-1]) not in ("ㄴ", "ㄹ") or (word in _COMMON_STEMS and (certain is None or final(word[-1]) == "ㄴ")):
        return None
    if certain is None and len(word) == 1 and word not in "큰클쓴쓸싼":
        return None
    return stem if certain or _is_common(stem) else None


def _before_contraction(word: str) -> str | None:
    """In 마셔요 and 봐서 the ending's vowel has merged with the stem's."""
    for ending in filter(word.endswith, _AFTER_CONTRACTION):
        merged = word.removesuffix(ending)
        if merged and not final(merged[-1]):
            if ending in ("줘", "주세요") and (helped := _linked(merged)):
                return helped
            stem = _uncontracted(merged)
            is_merged = vowel(merged[-1]) in "ㅘㅝㅙㅕ" and merged[-1] not in "과화좌"  # Those end nouns: 교과서.
            plainly_merged = ending in ("요", "서") and is_merged and len(merged) > 1
            if plainly_merged or (_is_stem(stem) and (ending or stem != merged) and vowel(merged[-1]) != "ㅣ"):
                return stem if len(word) > 1 or vowel(word) in "ㅘㅝㅙ" else None
    return None


def _uncontracted(merged: str) -> str:
    last = merged[-1]
    if last == "해":
        return merged[:-1] + "하"
    if merged in _COMMON_STEMS or last == "서" or vowel(last) not in _UNCONTRACTED:
        return merged
    stem = merged[:-1] + with_vowel(last, _UNCONTRACTED[vowel(last)])
    return stem if vowel(last) != "ㅏ" or stem in _COMMON_STEMS else merged


def _is_common(stem: str) -> bool:
    return _is_stem(stem) or (not final(stem[-1]) and stem[:-1] + with_final(stem[-1], "ㄹ") in _COMMON_STEMS)
