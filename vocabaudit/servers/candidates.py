"""For servers that cannot list their vocabulary: the markers of the built-in models are tried on them."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace

from ..core.errors import VocabauditError
from ..core.profile import Marker
from ..core.progress import Progress
from ..core.roles import Role
from ..core.vocabulary import Token, Vocabulary
from ..tokenizer import catalog, compare
from .discovery import HTML_CONTROL, is_html

_INCOMPLETE = "Only the catalog's markers could be tried on this server, so the list may be incomplete."


def families() -> list[list[Token]]:
    """The catalog's tokens, worst and most common first.

    A family is one token, or a run of numbered placeholders such as `<unused0>`, `<unused1>` and so on.
    """
    found = []
    for row in compare.rows(catalog.load_all()):
        markers = [cell for cell in row.cells if cell and _is_added_token(cell)]
        if markers:
            role = Role(max(markers, key=_precedence).role)
            found.append([Token(text, None, special=True, role=role) for text in row.texts])
    return found


def _is_added_token(marker: Marker) -> bool:
    """An under-trained token is left out: another model may have the same token, and have learnt it well."""
    return marker.kind == "token" and marker.role != Role.UNDERTRAINED


def _precedence(marker: Marker) -> tuple[bool, int]:
    """Where models differ on a token's role, the gravest counts. "Refused" comes last: it is one runtime's habit."""
    return marker.role != Role.REFUSED, marker.severity.rank


def try_each(
    collapses: Callable[[str], bool], has_budget: Callable[[], bool], name: str, source: str, progress: Progress
) -> Vocabulary:
    """Try one token after another while the budget lasts.

    To save requests, the rest of a family is tried only if its first member collapses, and after all other families.
    """
    queue = deque(families())
    found: dict[str, int | None] = {}
    tried = 0
    while queue:
        progress("Trying markers", tried, tried + len(queue))
        if not has_budget():
            break
        first, *others = queue.popleft()
        tried += 1
        if collapses(first.text):
            found[first.text] = None
            queue.extend([token] for token in others)
            if first.text == "<s>":  # a start token, or HTML? The control tells.
                queue.appendleft([Token(HTML_CONTROL, None, special=False)])
    vocabulary = from_collapsed(found, name, source)
    untried = sum(len(family) for family in queue)
    if not untried:
        return vocabulary
    note = f"The request budget ran out with {untried:,} candidates untried. Raise --max-requests."
    return replace(vocabulary, notes=(*vocabulary.notes, note))


def from_collapsed(found: Mapping[str, int | None], name: str, source: str) -> Vocabulary:
    """A vocabulary of the texts that collapsed. `found` gives each one's id, or None if the server does not show it."""
    if not found:
        raise VocabauditError(
            f"None of the catalog's markers that were tried collapses on {source}, so its own are unknown. "
            "Audit the model's files instead."
        )
    known = {token.text: token for family in families() for token in family}
    tokens = [replace(known[text], id=id) for text, id in found.items() if text in known and not is_html(text, found)]
    return Vocabulary(name, source, "measured", tuple(tokens), partial=True, notes=(_INCOMPLETE,))
