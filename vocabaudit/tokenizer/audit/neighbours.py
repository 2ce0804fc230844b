"""Measures beside which texts an ordinary token does not form, so that a scan needs no tokenizer to know."""

import string
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

from ...core.profile import MAX_NEIGHBOUR_LENGTH, Marker, Neighbours
from ...core.vocabulary import Encoder

_CHARACTERS = string.ascii_letters + string.digits + string.punctuation + " \t\n"
# Texts that seldom join what stands beside them. One side of a token gets such a text while the other is tried.
_NEUTRAL = ("0", "\n", "x", " ", "")
_MIN_OVERLAP = 3  # thousands of tokens share one or two characters with a token's edge, and few of them take those
_MAX_RIVALS = 300  # on each side of one token


def with_neighbours(markers: Sequence[Marker], encoder: Encoder, token_texts: Iterable[str]) -> list[Marker]:
    """The markers, each with its `Neighbours`. `token_texts` has the text of every token of the vocabulary.

    Two sorts of neighbour are tried by encoding: each ASCII character, and the rest of each rival. A rival is a token
    that overlaps the marker's edge, as `Controller` does that of `.labelControl`, with the rest `ler`.
    """
    texts = {text for text in token_texts if "\N{REPLACEMENT CHARACTER}" not in text}
    forwards = sorted(texts)
    backwards = sorted(text[::-1] for text in texts)
    return [replace(marker, neighbours=_measure(marker, encoder, forwards, backwards)) for marker in markers]


def _measure(marker: Marker, encoder: Encoder, forwards: list[str], backwards: list[str]) -> Neighbours:
    def forms_between(sides: Sequence[tuple[str, str]]) -> list[bool]:
        encoded = encoder.encode([before + marker.text + after for before, after in sides])
        return [marker.id in ids for ids in encoded]

    frames = list(product(_NEUTRAL, _NEUTRAL))
    fitting = [frame for frame, forms in zip(frames, forms_between(frames), strict=True) if forms]
    if not fitting:
        return Neighbours()  # nothing can be learnt, so the marker counts wherever it stands
    lead, trail = fitting[0]
    not_before = _breakers(marker.text, forwards, lambda rests: forms_between([(lead, rest) for rest in rests]))
    # The left side is the right side read backwards. The digit keeps a neighbour from being the start of the text,
    # where some tokenizers add a space.
    mirrored = _breakers(
        marker.text[::-1], backwards, lambda rests: forms_between([("0" + rest[::-1], trail) for rest in rests])
    )
    return Neighbours(not_after=tuple(rest[::-1] for rest in mirrored), not_before=not_before)


def _breakers(text: str, tokens: list[str], forms_before: Callable[[list[str]], list[bool]]) -> tuple[str, ...]:
    """The texts before which the token does not form. One that starts with another of them is left out."""
    rests = islice(_rests_of_rivals(text, tokens), _MAX_RIVALS)
    candidates = sorted({*_CHARACTERS, *rests})
    breakers: list[str] = []
    for candidate, forms in zip(candidates, forms_before(candidates), strict=True):
        # In sorted order, a text's longer forms come straight after it.
        is_covered = bool(breakers) and candidate.startswith(breakers[-1])
        if not forms and not is_covered:
            breakers.append(candidate)
    return tuple(breakers)


def _rests_of_rivals(text: str, tokens: list[str]) -> Iterator[str]:
    """How each of the sorted tokens that starts with an end of the text goes on, the longest overlaps first.

    >>> list(_rests_of_rivals(".labelControl", [".labelControlX", "Controller", "old", "rolls"]))
    ['X', 'ler', 'ls']
    """
    for size in range(len(text), min(_MIN_OVERLAP, len(text)) - 1, -1):
        overlap = text[-size:]
        index = bisect_left(tokens, overlap)
        while index < len(tokens) and tokens[index].startswith(overlap):
            rest = tokens[index][size:]
            if 0 < len(rest) <= MAX_NEIGHBOUR_LENGTH:
                yield rest
            index += 1
