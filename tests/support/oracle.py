"""Search as the manual defines it, in plain Python, for the whitespace analyzer. It shares nothing with the package.

A query is a tree: ("word", w), ("prefix", p), ("typo", w),
 ("phrase", words, slop), ("field", name, leaf), ("boost", n, leaf), or
("group", [(sign, tree), ...]) with the signs "", "+" and "-".
"""

import datetime
import itertools
import math
import operator
import statistics
import unicodedata

import pytest

COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def idf(df, n):
    return math.log(1 + (n - df + 0.5) / (df + 0.5))


def one_typo_apart(typed, word):
    cuts = [(typed[:at], typed[at:]) for at in range(len(typed) + 1)]
    dropped = {head + tail[1:] for head, tail in cuts} | {head + tail[1:2] + tail[:1] + tail[2:] for head, tail in cuts}
    return word in dropped | {head + key + tail[skip:] for head, tail in cuts for key in word for skip in (0, 1)}


def sort_key(text):
    return "".join(each for each in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(each))


def term_score(model, tf, length, average, df, n):
    if model.name == "bm25f":
        return idf(df, n) * tf * (model.k1 + 1) / (tf + model.k1)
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
        case "typo", word:
            return f"{word}~1"
        case "phrase", words, slop:
            return f'"{" ".join(words)}"' + (f"~{slop}" if slop else "")
        case "field", name, leaf:
            return f"{name}:{written(leaf)}"
        case "boost", factor, leaf:
            return f"{written(leaf)}^{factor}"
        case "group", clauses:
            return f"({' '.join(sign.replace('-', 'NOT ') + written(each) for sign, each in clauses)})"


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
        return any(compares(each, name, operand) for each in held)

    def member(key, value):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(passes(document, each) for each in value)
        if key == "$not":
            return not passes(document, value)
        if value.keys() <= COMPARISONS.keys():
            return any(all(compares(each, *bound) for bound in value.items()) for each in values(document, key))
        return all(holds(key, *each) for each in value.items())

    def compares(value, name, operand):
        return kind(value) == kind(operand) and COMPARISONS.get(name, operator.eq)(value, operand)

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
        self.lengths = {key: {name: sum(map(len, each[name])) for name in fields} for key, each in self.items.items()}
        self.averages = {
            name: statistics.fmean([each[name] for each in self.lengths.values() if each[name]] or [1])
            for name in fields
        }

    def scores(self, tree, model, where=None, weights=None, min_score=None, boost=(), match="any"):
        weights = {name: weight for name, weight in (self.fields | (weights or {})).items() if weight}
        tree = _required(tree) if match == "all" else tree
        keys = [
            key
            for key, each in self.documents.items()
            if self._matches(key, tree, weights) and passes(each, where or {})
        ]
        if match not in ("any", "all"):
            coverages = {key: self.coverage(key, tree, weights) for key in keys}
            least = max(coverages.values(), default=0) if match == "most" else match
            keys = [key for key in keys if coverages[key] >= least]
        found = {
            key: (self._score(key, tree, model, weights) + self._rewards(key, tree, model, weights))
            * math.prod(self._factor(key, each) for each in boost)
            for key in keys
        }
        return {key: score for key, score in found.items() if min_score is None or score >= min_score}

    def coverage(self, key, tree, weights):
        """For a group of plain words."""
        words = {leaf for _, leaf in tree[1]}
        return sum(self._matches(key, word, weights) for word in words) / len(words)

    def _rewards(self, key, tree, model, weights):
        """For a group of plain words. Other trees are tested against this with the rewards off."""
        if model.name != "bm25f" or not (model.together or model.exact):
            return 0
        words, n = [word for _, (_, word) in tree[1]], len(self.documents)
        equal = [
            sum(words in each[name] for each in self.items.values())
            for name in weights
            if words in self.items[key][name]
        ]
        reward = model.exact * idf(min(equal), n) if equal else 0
        known = [(word, place) for place, word in enumerate(words) if word in self.df]
        for (first, earlier), (second, later) in itertools.pairwise(known):
            distances = [
                1 + max(0, abs(b - a) - (later - earlier)) + (b < a)
                for name in weights
                for item in self.items[key][name]
                for a in _places(item, first)
                for b in _places(item, second)
            ]
            if first != second and (distance := min(distances, default=9)) <= 8:
                reward += model.together * idf(max(self.df[first], self.df[second]), n) / distance
        return reward

    def _factor(self, key, boost):
        def amounts(document):
            return [each for each in values(document, boost.key) if kind(each) == "number" and each > 0]

        if hasattr(boost, "pivot"):
            pivot = boost.pivot or statistics.median_low(
                [n for each in self.documents.values() for n in amounts(each)] or [1]
            )
            amount = max(amounts(self.documents[key]), default=0)
            return 1 + boost.weight * amount / (amount + pivot)
        try:
            then, now = (datetime.datetime.fromisoformat(each) for each in (self.documents[key][boost.key], boost.now))
        except KeyError, ValueError:
            return 1
        age = now.replace(tzinfo=datetime.UTC) - then.replace(tzinfo=then.tzinfo or datetime.UTC)
        return 1 + boost.weight * boost.days / (boost.days + max(0, age.total_seconds() / 86_400))

    def _choices(self, tree):
        is_near = {"prefix": lambda typed, word: word.startswith(typed), "typo": one_typo_apart}.get(tree[0])
        return {word: 0.5 for word in self.df if is_near and is_near(tree[1], word)} | {tree[1]: 1}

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
                signs = [sign or "+" * _is_phrase(each) for sign, each in clauses]
                must, should, must_not = (
                    [
                        self._matches(key, each, weights)
                        for sign, (_, each) in zip(signs, clauses, strict=True)
                        if sign == wanted
                    ]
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
                weight * item.count(word) / self._norm(key, name, model)
                for name, weight in weights.items()
                for item in self.items[key][name]
            ):
                best = max(
                    best, share * term_score(model, tf, len(self.words[key]), self.average, df, len(self.documents))
                )
        return best

    def _norm(self, key, name, model):
        return (
            1 - model.b + model.b * (self.lengths[key][name] or 1) / self.averages[name] if model.name == "bm25f" else 1
        )


def _places(item, word):
    return [place for place, each in enumerate(item) if each == word]


def _is_phrase(tree):
    return tree[0] == "phrase" or (tree[0] in ("field", "boost") and _is_phrase(tree[2]))


def _required(tree):
    return ("group", [(sign or "+", _required(each)) for sign, each in tree[1]]) if tree[0] == "group" else tree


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
