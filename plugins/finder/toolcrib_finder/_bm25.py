"""Okapi BM25, with Lucene's parameters and its form of the inverse document frequency."""

import collections
import math
from collections.abc import Iterable, Sequence

_SATURATION, _LENGTH_BIAS = 1.2, 0.75  # k1 and b


class Bm25:
    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._count = len(documents)
        self._weights = collections.defaultdict[str, dict[int, float]](dict)  # by term and place
        usual_length = sum(map(len, documents)) / max(self._count, 1) or 1
        for place, document in enumerate(documents):
            damping = _SATURATION * (1 - _LENGTH_BIAS + _LENGTH_BIAS * len(document) / usual_length)
            for term, times in collections.Counter(document).items():
                self._weights[term][place] = times / (times + damping)
        for weights in self._weights.values():
            rarity = math.log(1 + (self._count - len(weights) + 0.5) / (len(weights) + 0.5))
            weights.update({place: rarity * weight for place, weight in weights.items()})

    def scores(self, query: Iterable[str]) -> list[float]:
        """For each document; 0 if it has none of the terms."""
        scores = [0.0] * self._count
        for term in dict.fromkeys(query):
            for place, weight in self._weights.get(term, {}).items():
                scores[place] += weight
        return scores
