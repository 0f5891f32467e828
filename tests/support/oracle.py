"""Search as the manual defines it, in plain Python, for the whitespace analyzer. It shares nothing with the package.

A query is a tree: ("word", w), ("prefix", p), ("phrase", words, slop), ("field", name, leaf), ("boost", n, leaf), or
("group", [(sign, tree), ...]) with the signs "", "+" and "-".
"""

import itertools
import math
import operator

import pytest

COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def term_score(model, tf, length, average, df, n):
    if model.name == "tfidf":
        return tf / length * math.log(n / df)
    k1, norm = model.k1, 1 - model.b + model.b * length / average
    usual, c = tf * (k1 + 1) / (tf + k1 * norm), tf / norm
    return {
        "bm25": math.log(1 + (n - df + 0.5) / (df + 0.5)) * usual,
        "atire": math.log(n / df) * usual,
        "robertson": max(0, math.log((n - df + 0.5) / (df + 0.5))) * usual,
        "bm25l": math.log((n + 1) / (df + 0.5)) * (k1 + 1) * (c + 0.5) / (k1 + c + 0.5),
        "bm25plus": math.log((n + 1) / df) * (usual + 1),
    }[model.name]


def written(tree):
    match tree:
        case "word", word:
            return word
        case "prefix", start:
            return f"{start}*"
        case "phrase", words, slop:
            return f'"{" ".join(words)}"' + (f"~{slop}" if slop else "")
        case "field", name, leaf:
            return f"{name}:{written(leaf)}"
        case "boost", factor, leaf:
            return f"{written(leaf)}^{factor}"
        case "group", clauses:
            return f"({' '.join(sign + written(each) for sign, each in clauses)})"


def values(document, key):
    value = document.get(key, [])
    return value if isinstance(value, list) else [value]


def kind(value):
    return "number" if type(value) in (int, float) else type(value)


def passes(document, where):
    def holds(key, name, operand):
        held = values(document, key)
        if name in ("$ne", "$nin"):
            return not holds(key, {"$ne": "$eq", "$nin": "$in"}[name], operand)
        if name == "$exists":
            return (key in document) == operand
        if name == "$in":
            return any(holds(key, "$eq", each) for each in operand)
        return any(kind(each) == kind(operand) and COMPARISONS.get(name, operator.eq)(each, operand) for each in held)

    def member(key, value):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(passes(document, each) for each in value)
        return not passes(document, value) if key == "$not" else all(holds(key, *each) for each in value.items())

    return all(member(*each) for each in where.items())


class Oracle:
    def __init__(self, documents, fields):
        self.documents, self.fields = documents, fields
        self.items = {
            key: {name: [text.lower().split() for text in values(document, name)] for name in fields}
            for key, document in documents.items()
        }
        self.words = {
            key: [word for items in each.values() for item in items for word in item]
            for key, each in self.items.items()
        }
        self.df = {
            word: sum(word in held for held in self.words.values()) for word in set().union(*self.words.values())
        }
        self.average = sum(map(len, self.words.values())) / max(1, len(documents))

    def scores(self, tree, model, where=None, weights=None, min_score=None):
        weights = {name: weight for name, weight in (self.fields | (weights or {})).items() if weight}
        found = {
            key: self._score(key, tree, model, weights)
            for key, document in self.documents.items()
            if self._matches(key, tree, weights) and passes(document, where or {})
        }
        return {key: score for key, score in found.items() if min_score is None or score >= min_score}

    def _choices(self, tree):
        near = {word: 0.5 for word in self.df if tree[0] == "prefix" and word.startswith(tree[1])}
        return near | {tree[1]: 1}

    def _matches(self, key, tree, weights):
        items = [item for name in weights for item in self.items[key][name]]
        match tree:
            case "phrase", words, 0:
                return any(item[n : n + len(words)] == words for item in items for n in range(len(item)))
            case "phrase", words, slop:
                windows = (item[n : n + len(words) + slop] for item in items for n in range(len(item)))
                return any(all(window.count(word) >= words.count(word) for word in words) for window in windows)
            case "field", name, leaf:
                return self._matches(key, leaf, {name: weights[name]} if name in weights else {})
            case "boost", _, leaf:
                return self._matches(key, leaf, weights)
            case "group", clauses:
                must, should, must_not = (
                    [self._matches(key, each, weights) for sign, each in clauses if sign == wanted]
                    for wanted in ("+", "", "-")
                )
                return (all(must) if must else any(should)) and not any(must_not)
        return not self._choices(tree).keys().isdisjoint(itertools.chain(*items))

    def _score(self, key, tree, model, weights):
        match tree:
            case "phrase", words, _:
                return sum(self._score(key, ("word", word), model, weights) for word in words)
            case "field", name, leaf:
                return self._score(key, leaf, model, {name: weights[name]} if name in weights else {})
            case "boost", factor, leaf:
                return factor * self._score(key, leaf, model, weights)
            case "group", clauses:
                return sum(self._score(key, each, model, weights) for sign, each in clauses if sign != "-")
        choices, best = self._choices(tree), 0
        df = max(self.df.get(word, 0) for word in choices)
        for word, share in choices.items():
            if tf := sum(
                weight * item.count(word) for name, weight in weights.items() for item in self.items[key][name]
            ):
                best = max(
                    best, share * term_score(model, tf, len(self.words[key]), self.average, df, len(self.documents))
                )
        return best


def assert_ranked(results, expected, limit, offset=0):
    """The right documents with the right scores, in order. Scores that differ only by rounding may go either way."""
    assert [hit.score for hit in results] == pytest.approx(
        sorted(expected.values(), reverse=True)[offset:][:limit], rel=1e-10, abs=1e-11
    )
    assert {hit.id: hit.score for hit in results} == pytest.approx(
        {hit.id: expected[hit.id] for hit in results}, rel=1e-10, abs=1e-11
    )
    assert list(results) == sorted(results, key=lambda hit: (-hit.score, hit.id))
    assert len({hit.id for hit in results}) == len(results)
