"""Undoes the regular conjugation of verbs and adjectives: 먹었다 and 먹는 both have the stem 먹.

Some endings only ever follow a verb. Others end nouns too, as 고 does in 먹고 and in 창고, so they are taken for
endings only after one of the common stems that are listed here.
"""

from searchstore.analysis.korean.letters import final, vowel, with_final, with_vowel

_COMMON_STEMS = frozenset(
    """가 오 보 사 자 주 서 타 쓰 크 되 하 두 켜 끄 뜨 내 싸 펴 쉬 뛰 빼 깨 짜 찌 끼 먹 읽 잡 찾 받 앉 씻
    닫 웃 입 신 벗 좋 작 많 적 높 낮 넓 좁 짧 늦 같 싫 있 없 않 맞 넣 놓 믿 얻 잊 잃 죽 찍 남 넘 닦 묶
    섞 심 참 볶 끊 뽑 쌓 밝 깊 맑 젊 싶 막 씹 숨 낳 붙 늙 깎 걷 듣 묻 춥 덥 쉽 맵 살 알 놀 열 팔 울 멀
    길 들 불 풀 걸 밀 날 벌 끌 만들 힘들 흔들 마시 배우 기다리 만나 보내 다니 가르치 바꾸 고치 나오 나가
    들어가 들어오 돌아가 돌아오 일어나 끝나 지내 지키 느끼 던지 버리 내리 올리 달리 빌리 열리 걸리 그리
    알리 드리 보이 모이 움직이 줄이 늘리 싸우 세우 키우 채우 지우 피우 나누 멈추 맞추 이기 생기 남기
    옮기 즐기 챙기 마치 다치 건너 떠나 비싸 느리 어리 예쁘 바쁘 아프 기쁘 끓이 붙이 먹이 높이 속이 슬프
    나쁘 고프 모으 맛있 재미있 괜찮 좋아하 싫어하 말하 일하 원하 구하 정하 못하 잘하 편하 강하 약하 차
    치 피 지 매 세 재 캐 떼 베 뵈 꾸 삶 찢 얇 굵 굳 곧 꺾 꽂 낡 낫 녹 늘 닮 담 덮 돕 뜯 맡 맺 밟 뱉 빚
    빻 뻗 뺏 솟 식 싣 썩 쏟 씌 안 앓 얕 얹 엮 옅 옳 익 잇 잦 접 젓 젖 줍 집 짓 짖 짙 쫓 핥 훑 갚 겪 곱
    굶 굽 긁 끓 눕 닿 뚫 쏘 갈 깔 달 돌 떨 말 몰 빨 썰 쓸 얼 졸 줄 틀 꾸미 부수 뒤집 바뀌 사귀 가지 만지
    빠지 터지 다지 따지 뒤지 사라지 나타나 태어나 자라 바라 놀라 지나 지나가 올라가 내려가 올라오 내려오
    다가오 가져오 가져가 다녀오 물어보 알아보 찾아보 살펴보 꺼내 끝내 나타내 보태 없애 건네 돌리 날리
    말리 살리 울리 틀리 풀리 팔리 들리 흘리 빠뜨리 어울리 두드리 때리 뿌리 차리 가리 누리 데우 비우 깨우
    태우 외우 재우 끼우 미루 이루 다루 갖추 낮추 늦추 감추 가꾸 거두 놓치 넘치 미치 펼치 합치 훔치 부치
    지치 그치 외치 맡기 넘기 숨기 당기 잠기 담기 튀기 섬기 견디 비비 붐비 마주치 녹이 죽이 쓰이 쌓이
    섞이 놓이 기울이 밝히 넓히 익히 식히 입히 막히 잡히 닫히 읽히 모시 시키 삼키 일으키 가리키 살피 잠그
    담그 따르 치르 들르 다듬 내놓 내려놓 붙잡 뒤늦 귀찮 똑같 알맞 드물 거칠 저물 잠들 떠들 빠르 다르
    모르 부르 고르 자르 오르 흐르 누르 기르 갖 띄 거치 걸치 닥치 지나치 이르 지니 머물 비추 더디 커지
    꺼지 켜지 앞서 드러나 내세우 둘러싸 그만두 지켜보 깨지 베풀 내밀 내걸 내몰 휩쓸 깨물 물들 거들 받들
    파고들 뛰놀 떠돌 맴돌 이끌 기울 가늘 둥글 낯설 비틀 뒤틀 붓 긋""".split()
)
_NOUNS = frozenset(
    """사고 보고 사기 가게 가지 사자 사면 가면 가요 주기 자기 크기 오기 보도 주도 가야 자세 사서 내면 서면
    타자 오지 타지 내지 주요 입고 신고 신기 신자 적자 적기 남자 남기 참고 심지 입지 입자 작자 살기 열기
    열도 길이 불고 그리고 오면 오자 보자 두고 하자 이기 생기 어린 만난 마실 마침 세운 드릴 건넌 막기
    판다 사이다 주자 날자 밀기 벌기 우간다 차기 차고 차지 차도 치자 치기 피자 피고 피지 피어 지기 지게
    지면 지도 매기 매니 매도 세기 세자 세면 세도 재고 재기 베어 베게 녹음 녹지 녹기 식기 식자 집게 집기
    접지 갈기 줄기 줄자 돌기 말기 달러 얼음 웃음 졸음 믿음 죽음 놀음 그릴 다른 오른 내기 사도 서기 사지
    적지 팔자 심야 자야 두기 타도 세요 재도 재야 세라 베라 배우자 지지 따라 따라서 하지만
    나는 다는 기는 마는""".split()
)
"""Words that look like a form of a common stem, and are far more often something else."""

_AFTER_CONSONANT = frozenset(
    """다 는 는다 는데 는지 는가 던 어요 아요 어서 아서 어도 아도 어야 아야 어라 아라 습니다 습니까 으면
    으며 으니 으니까 으려 으려고 으려면 으러 으세요 으면서 은데 을까 을까요 을게 을게요 을래 지만 지요
    도록 거나 네요 나요 죠 다고 다는 다면 는다고 는다는 는데요 은데요 는지요 은가요 을래요 을수록 을지
    으십시오 으니까요 으므로 으나 는다면 고자 읍시다 느냐 다가 더니 더라 더라고요 더라도 잖아 잖아요
    거든 거든요 는구나 는군요 습니다만""".split()
)
_AFTER_VOWEL = frozenset(
    """는데 는지 던 세요 니까 려고 려면 면서 지만 도록 거나 네요 나요 다고 다는 다면 는데요 는지요 십시오
    니까요 느냐 더니 더라 더라고요 더라도 잖아 잖아요 거든 거든요 는구나 는군요 므로""".split()
)
_AFTER_MERGED = {"ㄹ": ("까", "까요", "게", "게요", "래", "래요", "수록", "지"), "ㄴ": ("데", "데요", "가요", "지")}
"""Endings whose first consonant closes the stem's last syllable, as in 갈까요 and 비싼데."""
_DOUBTFUL = frozenset("다 고 지 게 기 자 면 며 는 니 냐 러 죠 은 을 음 어 아 지요 다가".split())
_STEM_ENDS = ("어지", "아지", "워지", "해지", "러지", "려지", "없", "스럽", "시키", "뜨리")
"""These make a verb or an adjective of what precedes them."""
_SECOND_VERBS = frozenset("가 오 나 내 서 들 들이 놓 넣 두 주 보 버리".split())
"""These make a compound with another verb, as in 늘어나다."""
_NO_VERBS = ("강아지", "송아지", "망아지")
_AFTER_CONTRACTION = ("요", "서", "도", "야", "라", "줘", "주세요", "")
_UNCONTRACTED = {"ㅘ": "ㅗ", "ㅝ": "ㅜ", "ㅙ": "ㅚ", "ㅕ": "ㅣ", "ㅓ": "ㅡ", "ㅏ": "ㅡ"}
_LIGHT_FORMS = frozenset(
    """하 한 할 함 해 하고 하기 하게 하지 하며 하면 하여 하자 하다 해야 해서 해도 해요 해줘 해주 해주세요
    해봐 해봐요 해보 해라 하니 하죠 하러 하여야 하여서 되 된 될 됨 돼 되고 되기 되게 되지 되며 되면 되어
    되다 돼야 돼서 돼요 되니 되죠 되어야 되어서""".split()
)
_ALSO_WITH_RIEUL = {"사": "살", "끄": "끌"}
"""Pairs of stems that are both common. 가는 and 주는 are seldom forms of 갈다 and 줄다, so those are left out."""
_WITH_SIOT = {"지": "짓", "부": "붓", "저": "젓", "그": "긋", "나": "낫"}
"""These stems lose their ㅅ before a vowel. No regular stem leaves that vowel unmerged, so the form gives them away."""
_LONGEST = max(map(len, _AFTER_CONSONANT | _LIGHT_FORMS))


def verb_stem(word: str) -> str | None:
    """The stem, if the word is surely a form of a verb or an adjective."""
    if word in _NOUNS or not all("가" <= syllable <= "힣" for syllable in word):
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
    if (stem := _WITH_SIOT.get(word[0])) and word[1] in ("아았으은을" if vowel(stem) == "ㅏ" else "어었으은을"):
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
    head, last = stem[:-1], stem[-1]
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
        stem, ending = word[:-size], word[-size:]
        closed = final(stem[-1])
        if merged := _before_split_ending(stem, ending):
            return merged
        if closed == "ㅂ" and ending in ("니다", "니다만", "니까", "시다") and stem[-1] != "습":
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
    for ending in _AFTER_CONTRACTION:
        if word.endswith(ending) and (merged := word.removesuffix(ending)) and not final(merged[-1]):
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
