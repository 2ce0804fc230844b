"""The insides of `syntax` and `fix` that the tables of literals need. A command for each case would be too slow."""

from builders import profile_of

from vocabaudit.fix.rewrite import Target, edits_of, rewrite
from vocabaudit.support.matching import Matcher, marker_table
from vocabaudit.support.text import Span, apply
from vocabaudit.syntax.language import HOLE, NoSafeFixError, PieceKind
from vocabaudit.syntax.strings import strings_in, values_of

__all__ = ["HOLE", "NoSafeFixError", "PieceKind", "answers", "read_values", "rewritten", "whole_strings"]


def read_values(language, source):
    """Reads all strings of a source text, where `fix` reads only those near a marker."""
    return values_of(source.nodes(language.literal_types), language, source)


def whole_strings(suffix, text):
    return [string.value for string in strings_in(suffix, text, [Span(0, len(text))])]


def _rewrite(suffix, text, markers):
    matcher = Matcher(marker_table([profile_of(high=markers)]))
    targets = [Target(hit.offset, hit.marker) for hit in matcher.find([text])]
    return targets, rewrite(matcher, suffix, text, targets, True)


def rewritten(text, markers, suffix=".py"):
    """The text after `fix --unsafe`, and the reasons for what it left."""
    _, result = _rewrite(suffix, text, markers)
    return apply(text, edits_of(result.changes)), list(result.left.values())


def answers(suffix, text):
    """For each <think>, what `fix --unsafe` rewrote it as, or why it left it."""
    targets, result = _rewrite(suffix, text, ["<think>"])
    found = dict(result.left)
    for change in result.changes:
        found |= dict.fromkeys(change.targets, "string" if change.is_safe else "comment")
    return [found[target] for target in targets]
