"""Tells the highlighter what a search was looking for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import override

from searchstore.highlight import Highlighter, Wanted
from searchstore.index import State
from searchstore.search.plan import Plan
from searchstore.search.weights import QueryTerm


@dataclass
class Marking:
    """Calling it gives the one highlighter of a page's hits, which is made when the first snippet is asked for."""

    state: State
    plan: Plan
    terms: Sequence[QueryTerm]

    def __call__(self) -> Highlighter:
        return self._highlighter

    @override
    def __reduce__(self) -> tuple[type[Marking], tuple[object, ...]]:
        """The highlighter holds an analyzer, which cannot be pickled."""
        return Marking, (self.state, self.plan, self.terms)

    @cached_property
    def _highlighter(self) -> Highlighter:
        state = self.state
        plan = self.plan
        wanted = dict[str, Wanted]()
        for term in self.terms:
            text = term.text
            names = None
            if term.fields is not None and text not in wanted:
                names = {name for name, field in state.fields.items() if field.id in term.fields}
            wanted[text] = Wanted(term.slot, term.idf * plan.slots[term.slot].boost, names)
        phrases = [phrase.words for phrase in plan.phrases if not phrase.slop]
        quoted = Counter(token.term for words in phrases for path in words for token in path)
        loose = Counter(token.term for word in plan.words for token in word.path) - quoted
        return Highlighter(state.analyzer, state.rules, wanted, phrases, quoted.keys() - loose.keys())
