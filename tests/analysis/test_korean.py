"""Korean verbs and adjectives in their regular forms, and nouns that look like them. The lists are model-made."""

import pytest
from support import fill, ids

from searchstore import SearchStore

FORMS = """
먹다 먹었다 먹는 먹어요 먹습니다 먹고 먹으면 먹을 먹은 먹자 먹기
먹다 먹어 먹겠다 먹었어요 먹는다 먹어서 먹지 먹니 먹으니까 먹는데 먹었는데
먹다 먹을까 먹어봤다 먹기를 먹냐 먹더라 먹으려고 먹다가 먹잖아 먹거든요
가다 갔다 가는 갑니다 가고 간다 가서 갔어요 갈까 가려고 가세요 갈게요 갑시다
보다 봤다 보는 봅니다 봐요 본다 보면 봐서
마시다 마셨다 마시는 마십니다 마셔요 마신다 마시고 마신 마실까 마시면
배우다 배웠다 배우는 배웁니다 배워요 배운 배우고 배울
공부하다 공부했다 공부하는 공부합니다 공부해요 공부한
공부하다 공부하고 공부할 공부한다 공부하세요 공부하셨다
공부하다 공부할까요 공부하기를 공부하려고 공부하였다
좋다 좋은 좋아요 좋았다 좋습니다 좋고 좋네요 좋아서 좋지만
만들다 만들었다 만드는 만듭니다 만든 만들고 만들어요 만든다 만들면 만들기 만드세요
살다 살았다 살고 살아요 살면 사는 삽니다 산다 사세요
뒤집다 뒤집었다 뒤집는 뒤집어요 뒤집고 뒤집은 뒤집습니다 뒤집으면 뒤집어
굽다 굽는 굽고 굽습니다
삶다 삶았다 삶는 삶고 삶아요 삶으면 삶아
볶다 볶았다 볶는 볶은 볶아
빌리다 빌렸다 빌리는 빌려요 빌린 빌립니다
꾸미다 꾸몄다 꾸미는 꾸며요 꾸민 꾸밉니다 꾸미고 꾸민다
부수다 부쉈다 부수는 부수고 부숩니다
찢다 찢었다 찢는 찢어요 찢고 찢은
썰다 썰었다 썰고 썰어요 써는 썹니다
팔다 파는 팝니다 팔아요 파세요 팔았다
알다 아는 압니다 알아요 아세요
열다 여는 엽니다 열었다 여세요
베풀다 베푸는 베풀었다 베풉니다
짓다 짓는 지었다 지어요 지은 지으면
붓다 붓는 부었다 부어요 부으세요
낫다 낫는 나았다 나아요 나은
깨끗하다 깨끗한 깨끗해요 깨끗했다 깨끗합니다 깨끗하게
비싸다 비싼 비싸요 비쌌다 비쌉니다 비싸서
크다 큰 커요 컸다 큽니다 크고
읽다 읽으셨다 읽으세요 읽으십시오 읽었습니다 읽을 읽는
기다리다 기다렸다 기다려 기다리세요 기다리셨어요 기다릴게요 기다립니다
떨어지다 떨어졌다 떨어지는 떨어진 떨어져요 떨어집니다 떨어지고 떨어질
바뀌다 바뀌었다 바뀌는 바뀐 바뀝니다 바뀌고
얇다 얇은 얇아요 얇고 얇았다
맛있다 맛있는 맛있어요 맛있었다 맛있게
재미없다 재미없는 재미없어요 재미없었다 재미없고
오다 왔다 오는 옵니다 와요 온다 오고
사다 샀다 사는 삽니다 샀어요 산다
달리다 달렸다 달리는 달려요 달린다
설치되다 설치된 설치됐다 설치되었다 설치됩니다 설치되는 설치돼요
말하다 말했다 말하는 말한 말해요 말합니다 말하고
찾다 찾았다 찾는 찾아줘 찾아주세요 찾고 찾을 찾아
바꾸다 바꾸어 바꿔요 바꿨다 바꾸므로 바꿔줘 바꾸는
늘어나다 늘어난 늘어나고 늘어났다 늘어납니다
보이다 보여요 보여주세요 보여주는 보였다 보인다
없다 없으므로 없으나 없는 없어요 없는데요
""".strip().splitlines()
ANALYZERS = ["english", pytest.param("korean", marks=pytest.mark.slow)]


@pytest.mark.parametrize("analyzer", ANALYZERS)
@pytest.mark.parametrize("line", FORMS, ids=lambda line: line.split()[0])
def test_the_forms_of_a_verb_find_one_another(analyzer, line):
    forms = line.split()
    with SearchStore(":memory:", analyzer=analyzer) as store:
        store.add_many({"id": form, "text": form} for form in forms)
        missed = {form: {*forms} - {*ids(store.search(form, match="all", limit=50))} for form in forms}
    assert {form: others for form, others in missed.items() if others} == {}


@pytest.mark.parametrize(
    ("noun", "verb"),
    [
        ("불", "불었다"),
        ("차", "찼다"),
        ("살", "살았다"),
        ("길", "길어요"),
        ("주가", "주었다"),
        ("사고", "샀다"),
        ("재고", "쟀다"),
        ("피자", "피었다"),
        ("지도", "졌다"),
        ("줄기", "줄었다"),
        ("파", "팔았다"),
        ("나는", "날았다"),
        ("저음", "젓다"),
        ("붓", "부었다"),
        ("SQLite가", "갔다"),
    ],
)
def test_a_noun_and_a_verb_that_begin_alike_do_not_find_one_another(file_store, noun, verb):
    fill(file_store, noun, verb)
    assert ids(file_store.search(noun)) == ["1"]
    assert ids(file_store.search(verb)) == ["2"]


def test_a_form_that_may_be_a_noun_or_a_verb_finds_both(file_store):
    assert sorted(ids(fill(file_store, "입이 크다", "옷을 입었다", "날씨").search("입을", match="all"))) == ["1", "2"]


@pytest.mark.parametrize("noun", ["교과서", "강아지", "베란다", "냉장고", "영화", "이란"])
def test_a_noun_is_found_with_and_without_a_particle(file_store, noun):
    fill(file_store, f"{noun} 소식", f"{noun}에서 소식", "다른 소식")
    for query in (f"{noun} 소식", f"{noun}의 소식"):
        assert sorted(ids(file_store.search(query, match="all"))) == ["1", "2"]


@pytest.mark.slow
@pytest.mark.parametrize("match", ["any", "all"])
def test_morphemes_find_all_that_the_default_does(match):
    words = " ".join([*FORMS, "입을 입이 불을 불 삼성전자 삼성 전자 김치찌개 찌개 고양이 고양 에서 학교에서"]).split()
    with SearchStore(":memory:") as default, SearchStore(":memory:", analyzer="korean") as korean:
        stores = fill(default, *words), fill(korean, *words)
        found = {word: [{*ids(each.search(word, match=match, limit=500))} for each in stores] for word in words}
    assert [word for word, (fewer, more) in found.items() if not fewer <= more] == []
