"""The catalog of built-in profiles, for a person to read."""

from collections.abc import Iterator, Sequence

from ....core.profile import Profile, Severity
from ....tokenizer import catalog
from ... import words
from ...view import View


def render_models(profiles: Sequence[Profile], view: View) -> Iterator[str]:
    rows = [_catalog_row(profile) for profile in profiles]
    yield from view.table(["name", "markers", "unsafe", "evidence", "source"], rows)
    yield "\n" + view.line("unsafe: markers that are high or critical. `vocabaudit audit NAME` lists them.", "dim")
    for level, meaning in words.EVIDENCE.items():
        yield view.line(f"{level}: {meaning}.", "dim")


def _catalog_row(profile: Profile) -> list[str]:
    names = " or ".join([profile.name, *catalog.aliases(profile.name)])
    unsafe = [marker for marker in profile.markers if marker.severity >= Severity.HIGH]
    return [names, f"{len(profile.markers):,}", str(len(unsafe)), words.evidence(profile), profile.source]
