"""Words that a query usually does not mean. Documents are indexed with all of them."""

_LISTS = {
    "english": """
        a an the this that these those some any each such other
        i me my we our you your he him his she her it its they them their there
        am is are was were be been being do does did has have had having
        can could may might must shall should will would
        what which who whom whose when where why how
        and or but nor if then than so as because while also not no very
        about after at before between by during for from in into of on onto over through to under upon with within
        many much
    """,
    "german": """
        der die das des dem den ein eine einer eines einem einen dieser diese dieses
        ich du er sie es wir ihr sich man ist sind war waren wird werden wurde wurden hat haben hatte
        was wer wie wo wann warum welche welcher welches welchen welchem
        und oder aber dass als auch nicht so wenn
        an am auf aus bei durch für im in mit nach über um von vom vor zu zum zur
    """,
    "french": """
        le la les l un une des du de d ce cet cette ces je j tu il elle on nous vous ils elles se s
        est sont était a ont qui que qu quoi quel quelle quels quelles où quand comment pourquoi
        et ou mais si ne n pas à au aux avec dans en par pour sur
    """,
    "spanish": """
        el la los las un una unos unas lo este esta estos estas se su sus es son fue era ha han
        qué que quién cuál cuándo dónde cómo y e o u pero si no a al con de del en para por sobre
    """,
}
JOINING = frozenset(["in", "on", "over"])
"""Stop words that people also write onto the word before, as in `log in` and `add on`."""
_NAMES = ("May", "Will")
_CONTEXT = 20


def stop_words(language: str) -> frozenset[str]:
    return frozenset(_LISTS.get("english" if language == "porter" else language, "").split())


def is_meant(query: str, start: int, word: str) -> bool:
    """`IT support`, `vitamin A` and `Will Smith` mean their stop words. `A cat` and `Will it last` do not."""
    before = query[max(0, start - _CONTEXT) : start].rstrip()
    after = query[start + len(word) :][:_CONTEXT]
    begins_sentence = before[-1:] in ".!?:"
    if word in _NAMES:
        return not (begins_sentence and after.lstrip()[:1].islower()) and after.split()[:1] != ["I"]
    in_capitals = word.isupper() and word != "I" and not query.isupper()
    if len(word) > 1 or not word.isascii():
        return in_capitals
    return not begins_sentence and (in_capitals or not after.strip(" .!?"))
