"""Undoes the regular conjugation of verbs and adjectives: 먹었다 and 먹는 both have the stem 먹.

Some endings only ever follow a verb. Others end nouns too, as 고 does in 먹고 and in 창고, so they are taken for
endings only after one of the common stems that are listed here.
"""

from searchstore.analysis.korean.letters import final, vowel, with_final, with_vowel

_COMMON_STEMS = frozenset(
    """가 오 보 사 자 주 서 타 쓰 크 되 하 두 켜 끄 뜨 내 싸 펴 쉬 뛰 빼 깨 짜 찌 끼 먹 읽 잡 찾
    받 앉 씻 닫 웃 입 신 벗 좋 작 많 적 높 낮 넓 좁 짧 늦 같 싫 있 없 않 맞 넣 놓 믿 얻 잊 잃
    죽 찍 남 넘 닦 묶 섞 심 참 볶 끊 뽑 쌓 밝 깊 맑 젊 싶 막 씹 숨 낳 붙 늙 깎 걷 듣 묻 춥 덥
    쉽 맵 살 알 놀 열 팔 울 멀 길 들 불 풀 걸 밀 날 벌 끌 만들 힘들 흔들 마시 배우 기다리 만나 보내
    다니 가르치 바꾸 고치 나오 나가 들어가 들어오 돌아가 돌아오 일어나 끝나 지내 지키 느끼 던지 버리 내리
    올리 달리 빌리 열리 걸리 그리 알리 드리 보이 모이 움직이 줄이 늘리 싸우 세우 키우 채우 지우 피우 나누
    멈추 맞추 이기 생기 남기 옮기 즐기 챙기 마치 다치 건너 떠나 비싸 느리 어리 예쁘 바쁘 아프 기쁘 끓이
    붙이 먹이 높이 속이 슬프 나쁘 고프 모으 맛있 재미있 괜찮 좋아하 싫어하 말하 일하 원하 구하 정하 못하
    잘하 편하 강하 약하""".split()
)
_NOUNS = frozenset(
    """사고 보고 사기 가게 가지 사자 사면 가면 가요 주기 자기 크기 오기 보도 주도 가야 자세 사서 내면 서면
    타자 오지 타지 내지 주요 입고 신고 신기 신자 적자 적기 남자 남기 참고 심지 입지 입자 작자 살기 열기
    열도 길이 불고 그리고 오면 오자 보자 두고 하자 이기 생기 어린 만난 마실 마침 세운 드릴 건넌 막기 판다
    사이다 주자 날자 밀기 벌기""".split()
)
"""Words that look like a form of a common stem, and are far more often something else."""

_AFTER_CONSONANT = frozenset(
    """다 는 는다 는데 는지 는가 던 어요 아요 어서 아서 어도 아도 어야 아야 어라 아라 습니다 습니까 으면
    으며 으니 으니까 으려 으려고 으려면 으러 으세요 으면서 은데 을까 을까요 을게 을게요 을래 지만 지요 도록
    거나 네요 나요 죠 다고 다는 다면 는다고 는다는""".split()
)
_AFTER_VOWEL = frozenset("""는데 는지 던 세요 니까 려고 려면 면서 지만 도록 거나 네요 나요 다고 다는 다면""".split())
_DOUBTFUL = frozenset("다 고 지 게 기 자 면 며 는 니 러 죠 은 을 음 어 아 지요".split())
_AFTER_CONTRACTION = ("요", "서", "도", "야", "라", "줘", "주세요", "")
_UNCONTRACTED = {"ㅘ": "ㅗ", "ㅝ": "ㅜ", "ㅙ": "ㅚ", "ㅕ": "ㅣ", "ㅓ": "ㅡ", "ㅏ": "ㅡ"}
_LIGHT_FORMS = frozenset(
    """하 한 할 함 해 하고 하기 하게 하지 하며 하면 하여 하자 하다 해야 해서 해도 해요 해줘""".split()
)
_LIGHT_FORMS |= frozenset(
    """되 된 될 됨 돼 되고 되기 되게 되지 되며 되면 되어 되다 돼야 돼서 돼요 해주 해주세요""".split()
)
_LONGEST = max(map(len, _AFTER_CONSONANT | _LIGHT_FORMS))


def verb_stem(word: str) -> str | None:
    """The stem, if the word is surely a form of a verb or an adjective."""
    if word in _NOUNS or not all("가" <= syllable <= "힣" for syllable in word):
        return None
    stem = _before_tense(word) or _before_ending(word) or _before_merged_ending(word) or _before_contraction(word)
    if stem and stem not in _COMMON_STEMS and not final(stem[-1]):
        with_rieul = stem[:-1] + with_final(stem[-1], "ㄹ")  # 만들다 loses its ㄹ in 만드는 and 만듭니다.
        return with_rieul if with_rieul in _COMMON_STEMS else stem
    return stem


def is_common_stem(stem: str | None) -> bool:
    return stem in _COMMON_STEMS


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
        stem, ending = word[:-size], word[-size:]
        closed = final(stem[-1])
        if (
            closed == "ㄴ"
            and ending.startswith("다")
            and (merged := _before_merged_ending(stem, certain=len(stem) > 1))
        ):
            return merged  # The ㄴ of 간다 belongs to the ending, and that of 신다 does not.
        if closed == "ㅂ" and ending in ("니다", "니까", "시다") and stem[-1] != "습":
            return stem[:-1] + with_final(stem[-1], "")
        if ending in _AFTER_CONSONANT and closed:
            return stem
        if ending in _AFTER_VOWEL and (len(stem) > 1 or _is_common(stem)):
            return stem
        if ending in ("은", "을", "음", "어", "아") and not closed and vowel(stem[-1]) not in "ㅚㅟ":
            continue
        if ending in _DOUBTFUL and (stem in _COMMON_STEMS or (ending == "는" and len(stem) > 1 and _is_common(stem))):
            return stem
    return None


def _before_merged_ending(word: str, certain: bool | None = None) -> str | None:
    """마신 and 마실 carry their ending inside the last syllable. Alone, one such syllable is usually a noun."""
    stem = word[:-1] + with_final(word[-1], "")
    if final(word[-1]) not in ("ㄴ", "ㄹ") or word in _COMMON_STEMS:
        return None
    if certain is None and len(word) == 1 and word not in "큰클쓴쓸싼":
        return None
    return stem if certain or _is_common(stem) else None


def _before_contraction(word: str) -> str | None:
    """In 마셔요 and 봐서 the ending's vowel has merged with the stem's."""
    for ending in _AFTER_CONTRACTION:
        if word.endswith(ending) and (merged := word.removesuffix(ending)) and not final(merged[-1]):
            stem = _uncontracted(merged)
            plainly_merged = ending in ("요", "서") and vowel(merged[-1]) in "ㅘㅝㅙㅕ" and len(merged) > 1
            if plainly_merged or (stem in _COMMON_STEMS and (ending or stem != merged) and vowel(merged[-1]) != "ㅣ"):
                return stem if len(word) > 1 or vowel(word) in "ㅘㅝㅙ" else None
    return None


def _uncontracted(merged: str) -> str:
    last = merged[-1]
    if last == "해":
        return merged[:-1] + "하"
    if merged in _COMMON_STEMS or vowel(last) not in _UNCONTRACTED:
        return merged
    stem = merged[:-1] + with_vowel(last, _UNCONTRACTED[vowel(last)])
    return stem if vowel(last) != "ㅏ" or stem in _COMMON_STEMS else merged


def _is_common(stem: str) -> bool:
    return stem in _COMMON_STEMS or (not final(stem[-1]) and stem[:-1] + with_final(stem[-1], "ㄹ") in _COMMON_STEMS)
