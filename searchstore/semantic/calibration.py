"""How alike a model finds texts that have nothing to do with one another, and how far to trust it with a query."""

import math

import regex

from searchstore.analysis.stopwords import stop_words

UNRELATED = {
    "latin": [
        "The train to the coast leaves at seven.", "She plays the cello in an orchestra.",
        "Interest rates rose again last quarter.", "Add two eggs and whisk until smooth.",
        "The kernel crashed after the update.", "Volcanoes form where plates meet.",
        "His knee still hurts from the marathon.", "The court dismissed the appeal.",
        "Tomatoes need sun and regular water.", "Our hotel room had no window.",
        "The empire collapsed in the fifth century.", "Please sign the form and return it.",
    ],
    "hangul": [
        "바다로 가는 기차는 일곱 시에 떠난다.", "그녀는 관현악단에서 첼로를 연주한다.", "지난 분기에 금리가 또 올랐다.",
        "달걀 두 개를 넣고 곱게 젓는다.", "업데이트 뒤에 컴퓨터가 멈췄다.", "화산은 판이 만나는 곳에 생긴다.",
        "마라톤 때문에 아직 무릎이 아프다.", "법원은 항소를 기각했다.", "토마토는 햇빛과 물이 필요하다.",
        "호텔 방에 창문이 없었다.", "그 제국은 오 세기에 무너졌다.", "서류에 서명해서 보내 주세요.",
    ],
    "han": [
        "开往海边的火车七点出发。", "她在乐团里拉大提琴。", "上个季度利率又涨了。", "加两个鸡蛋搅拌均匀。",
        "更新之后电脑死机了。", "火山形成于板块交界处。", "跑完马拉松他的膝盖还疼。", "法院驳回了上诉。",
        "番茄需要阳光和水。", "我们的酒店房间没有窗户。", "那个帝国在五世纪灭亡。", "请在表格上签字后寄回。",
    ],
}  # fmt: skip

ENGLISH_SHARE = 0.6
OTHER_SHARE = 0.15
"""Small models read other languages far worse than English, and a large share of meaning then ruins the ranking."""
_ILLITERATE_GAP = 0.25
"""A model whose baseline in a script is this far above its English one cannot tell that script's texts apart."""
_CLOSE = 0.17
_CLOSER_PER_DECADE = 0.05

_SCRIPTS = {"hangul": regex.compile(r"\p{Hangul}"), "han": regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")}
_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}--\p{Greek}]", regex.V1)
_WORD = regex.compile(r"\p{L}+")


def script_of(text: str) -> str:
    return next((name for name, letters in _SCRIPTS.items() if letters.search(text)), "latin")


def default_share(query: str, language: str, baselines: dict[str, float]) -> float:
    """`language` is the analyzer's name."""
    if baselines[script_of(query)] - baselines["latin"] > _ILLITERATE_GAP:
        return 0.0
    words = _WORD.findall(query.lower())
    english = stop_words("english")
    foreign = (stop_words("german") | stop_words("french") | stop_words("spanish")) - english
    signs = sum(word in english for word in words) - sum(
        (word in foreign and len(word) > 1) or not word.isascii() for word in words
    )
    is_english = language in ("english", "porter", "korean", "simple", "whitespace") and signs >= 0
    return ENGLISH_SHARE if is_english and not _NOT_LATIN.search(query) else OTHER_SHARE


def closeness_needed(doc_count: int) -> float:
    """The similarity that makes a hit of a document with no word of the query. Among more, chance gets closer."""
    return _CLOSE + _CLOSER_PER_DECADE * math.log10(max(1, doc_count))
