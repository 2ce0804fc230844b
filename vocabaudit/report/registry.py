"""Every format of every command."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..support.harmless import without_commands
from .blocks import as_markdown, as_text
from .view import View

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..agents.protect import ProtectPlan
    from ..core.findings import Report
    from ..core.profile import Profile
    from ..fix.results import Fixes
    from ..probe.results import Probe
    from ..query import Answers
    from ..verify import Verification

Result = TypeVar("Result")

# Two harmless parts of a line could join into a marker, so each finished piece is escaped once more. That would break
# these formats, which have a syntax and escapes of their own.
_WITH_OWN_ESCAPES = ("json", "paths", "sarif", "github", "html")


class Formats(Generic[Result]):
    """The formats of one kind of result, each with its renderer as "module:function". A run imports only its own.

    A renderer takes the result and a View. It yields blocks for text and Markdown, and else pieces of text. In those,
    whatever comes from a file, a model or a server must have gone through the view, which makes it harmless.
    """

    def __init__(self, **renderers: str) -> None:
        self._renderers = renderers

    def names(self) -> list[str]:
        return list(self._renderers)

    def load(self, name: str) -> Callable[[Result, View], Iterator[Any]]:
        renderer: Callable[[Result, View], Iterator[Any]] = resolve_name(f"{__package__}.{self._renderers[name]}")
        return renderer

    def render(self, name: str, result: Result, view: View) -> Iterator[str]:
        """The result in the named format, in pieces that are ready to be written."""
        renderer = self.load(name)
        if name == "text":
            pieces = as_text(renderer(result, view), view)
        elif name == "markdown":
            pieces = as_markdown(renderer(result, replace(view, is_markdown=True)), view)
        else:
            pieces = renderer(result, view)
        if name in _WITH_OWN_ESCAPES:
            return pieces
        if not view.raw:
            pieces = map(view.harmless.escape, pieces)
        return map(without_commands, pieces)


SCAN: Formats[Report] = Formats(
    text="scan:render_scan",
    json="json:render_scan",
    paths="ci:render_paths",
    sarif="ci:render_sarif",
    github="ci:render_annotations",
    markdown="scan:render_scan",
    csv="csv:render_scan",
    html="page.scan:render_scan",
)
FIX: Formats[Fixes] = Formats(text="fix:render_fix", json="json:render_fix")
AUDIT: Formats[Sequence[Profile]] = Formats(
    text="audit:render_audit",
    json="json:render_audit",
    markdown="audit:render_audit",
    csv="csv:render_audit",
    html="page.audit:render_audit",
)
PROTECT: Formats[ProtectPlan] = Formats(text="listings:render_protect", json="json:render_protect")
VERIFY: Formats[Verification] = Formats(text="verify:render_verify", json="json:render_verify")
PROBE: Formats[Probe] = Formats(text="probe:render_probe", json="json:render_probe", markdown="probe:render_probe")
QUERY: Formats[Answers] = Formats(text="listings:render_query", json="json:render_query")
MODELS: Formats[Sequence[Profile]] = Formats(text="listings:render_models", json="json:render_models")
