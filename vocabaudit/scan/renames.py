"""Pairs the files that a baseline lists and that are gone with files that it does not list, by their lines' hashes.

This needs no history, so it works in a shallow clone and without git.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

# For each path, the hash of the line of every finding.
Lines = Mapping[str, Sequence[str]]

# A line that more files hold than this points to none of them. To try them all would take time by the square.
_MOST_HOLDERS = 100


def find_renames(gone: Lines, unlisted: Lines) -> dict[str, str]:
    """The new path of each file that was renamed. Between equally good ones, the earlier in `unlisted` wins.

    >>> find_renames({"a.py": ["x", "y"], "b.py": ["z"]}, {"copy.py": ["x", "y"], "lib/a.py": ["x", "y"]})
    {'a.py': 'lib/a.py'}
    >>> find_renames({"a.py": ["x", "y"]}, {"b.py": ["x", "edited"]})
    {'a.py': 'b.py'}
    """
    renames = _unchanged(gone, unlisted)
    taken = set(renames.values())
    gone = {path: lines for path, lines in gone.items() if path not in renames}
    unlisted = {path: lines for path, lines in unlisted.items() if path not in taken}
    for *_, old, new in sorted(_alike(gone, unlisted)):
        if old not in renames and new not in taken:
            renames[old] = new
            taken.add(new)
    return renames


def _unchanged(gone: Lines, unlisted: Lines) -> dict[str, str]:
    """Pairs with the very same lines. Those whose paths end alike come first, as after the move of a folder."""
    olds = {path: " ".join(sorted(lines)) for path, lines in gone.items()}
    news = {path: " ".join(sorted(lines)) for path, lines in unlisted.items()}
    renames = {}
    deepest = max((path.count("/") + 1 for path in news), default=0)
    for depth in range(deepest, -1, -1):
        waiting = defaultdict(list)
        for old, lines in olds.items():
            waiting[lines, _ending(old, depth)].append(old)
        for new, lines in list(news.items()):
            if same := waiting.get((lines, _ending(new, depth))):
                old = same.pop()
                renames[old] = new
                del olds[old], news[new]
    return renames


def _ending(path: str, depth: int) -> tuple[str, ...]:
    return tuple(path.split("/")[::-1][:depth])


def _alike(gone: Lines, unlisted: Lines) -> Iterator[tuple[float, bool, int, str, str]]:
    """Each pair in which the new file keeps at least half of the old one's lines. The best pair sorts first."""
    recorded = {path: Counter(lines) for path, lines in gone.items()}
    holders = defaultdict(list)
    for old, counts in recorded.items():
        for line in counts:
            holders[line].append(old)
    for order, (new, lines) in enumerate(unlisted.items()):
        found = Counter(lines)
        for old in {old for line in found if len(holders[line]) <= _MOST_HOLDERS for old in holders[line]}:
            shared = (recorded[old] & found).total()
            if 2 * shared >= len(gone[old]):
                likeness = shared / (len(gone[old]) + len(lines))
                yield -likeness, _ending(old, 1) != _ending(new, 1), order, old, new
