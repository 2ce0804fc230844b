"""What an edit did to markers."""

from collections.abc import Iterable, Iterator

from ..verify import Damage, Verification
from . import words
from .commands import Step
from .view import View

_DAMAGE_ON_A_SCREEN = 15
_DESCRIPTIONS = {
    "dropped": "{marker} is gone from this line",
    "swapped": "{marker} became {found}",
    "cut": "the line ends where {marker} stood",
    "broken": "{marker} is broken by an invisible or look-alike character",
    "sentinel": "the stand-in for {marker} was left in the file",
}


def render_verify(result: Verification, view: View) -> Iterator[str]:
    return _render(result, view, _advice(result, view), rest_is_in="--all")


def render_after_run(result: Verification, view: View) -> Iterator[str]:
    """For `vocabaudit run`, which has none of the flags of `verify`."""
    advice = [Step("Restore the damaged markers by hand.")]
    if any(damage.is_fixable for damage in result.damage):
        advice.append(view.commands().verify("--fix").step("Turn uncommitted sentinels back into their markers."))
    return _render(result, view, advice, rest_is_in="The log")


def _render(result: Verification, view: View, advice: Iterable[Step], rest_is_in: str) -> Iterator[str]:
    if result.fixed:
        yield view.line(f"Restored {words.count(result.fixed, 'marker')}.")
    yield _headline(result, view)
    shown = result.damage if view.everything else result.damage[:_DAMAGE_ON_A_SCREEN]
    for damage in shown:
        yield from _damage_with_excerpt(damage, view)
    if len(shown) < len(result.damage):
        yield "\n" + view.line(f"{rest_is_in} shows the rest of the {len(result.damage):,}.", "dim")
    if result.damage:
        yield "\n"
        yield from view.steps(advice)
    yield from view.lines(words.skips(result.skipped, view.everything), "dim")
    yield from view.lines(result.notes, "dim")


def _headline(result: Verification, view: View) -> str:
    files = words.count(result.changed, "changed file")
    if result.skipped:
        files += f" ({len(result.skipped):,} skipped)"
    if result.damage:
        markers = words.count(len(result.damage), "damaged marker")
        return view.line(f"{markers} in {files}, against {result.base}.", "bold")
    if result.changed:
        return view.line(f"No damaged marker in {files}, against {result.base}.", "good")
    return view.line(f"Nothing has changed against {result.base}.", "bold")


def _damage_with_excerpt(damage: Damage, view: View) -> Iterator[str]:
    found = damage.found
    if found == view.text(damage.marker):
        # The file has the very escape in which we show the marker, and "X became X" would make no sense.
        found = "an escaped spelling"
    description = _DESCRIPTIONS[damage.kind].format(marker=damage.marker, found=found)
    if damage.is_emptied_file:
        description = f"the file held {damage.marker}, and is now empty"
    elif not damage.marker and damage.kind == "cut":
        description = "the line ends at an opening quote, where a marker may have been meant"
    elif not damage.marker:
        description = f"{damage.found} looks like a stand-in, but what it stands for is not certain"
    place = view.text(f"{damage.path}:{damage.line}:{damage.column}")
    yield f"\n{place}: {view.paint(damage.kind, 'high')}: {view.line(description)}"
    before, after = words.excerpt(damage)
    yield from view.excerpt(damage.line, before, damage.found, after, "high")


def _advice(result: Verification, view: View) -> Iterator[Step]:
    commands = view.commands()
    if any(damage.is_fixable for damage in result.damage):
        yield commands.verify("--fix").step("Restore the markers that the sentinels stand for.")
    if not all(damage.is_fixable for damage in result.damage):
        yield commands.run().step("Restore these lines by hand, or redo the edit behind the shield.")
