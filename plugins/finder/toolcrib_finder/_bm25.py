"""Okapi BM25 ranking, with Lucene's parameters and its form of the inverse document frequency."""

import collections
import math
from collections.abc import Iterable, Sequence

_K1 = 1.2  # how much each repetition of a term adds to its weight
_B = 0.75  # how much a document's length reduces the weight of its terms

_Weights = dict[str, dict[int, float]]  # by term, and then by the position of the document


class Bm25:
    """An index of documents, each of which is a list of terms."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._count = len(documents)
        self._weights = _weigh_terms(documents)

    def scores(self, query: Iterable[str]) -> list[float]:
        """Return each document's score. It is 0 if the document has none of the query's terms."""
        scores = [0.0] * self._count
        for term in dict.fromkeys(query):
            for position, weight in self._weights.get(term, {}).items():
                scores[position] += weight
        return scores


def _weigh_terms(documents: Sequence[Sequence[str]]) -> _Weights:
    total_length = sum(map(len, documents))
    if total_length == 0:
        return {}
    average_length = total_length / len(documents)

    weights: _Weights = collections.defaultdict(dict)
    for position, document in enumerate(documents):
        damping = _K1 * (1 - _B + _B * len(document) / average_length)
        for term, frequency in collections.Counter(document).items():
            weights[term][position] = frequency / (frequency + damping)

    for by_document in weights.values():
        matches = len(by_document)
        inverse_frequency = math.log(1 + (len(documents) - matches + 0.5) / (matches + 0.5))
        for position in by_document:
            by_document[position] *= inverse_frequency
    return weights
