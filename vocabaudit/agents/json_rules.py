"""Takes our rules out of a JSON settings file, with the objects, lists and white space that we added around them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core.stored import Was
from .jsonc import JsoncDocument, Node, is_blank
from .settings import RECORD, AgentSettings, Before, SettingsChange, untouched

Keys = tuple[str, ...]

_STRING = r'"(?:[^"\\]|\\.)*"'
_ONLY_A_WILDCARD = re.compile(rf'\{{\s*"\*"\s*:\s*(?P<word>{_STRING})\s*,?\s*\}}')
# The very layout that is left of a word that we widened. No person or formatter writes it.
_WIDENED_BY_US = re.compile(rf'\{{"\*": {_STRING}\r?\n[ \t]*\}}')


@dataclass(frozen=True, slots=True)
class RuleSet:
    """An object or a list in which we write rules."""

    keys: Keys  # from the root down
    place: str  # what the record calls it
    name_of: Callable[[Node], str | None]  # what the record would call a rule, or None if it cannot be one of ours


def remember(settings: AgentSettings, change: SettingsChange, rule_sets: Sequence[RuleSet]) -> SettingsChange:
    """Put on record how the containers that a change touches look now. Returns the same change."""
    if not change.is_needed:
        return change
    old, new = JsoncDocument(change.old), JsoncDocument(change.new)
    # An older record lists only rules. The containers that hold them may then be ours as well as the user's.
    is_origin_unknown = not has_written(settings, change.name) and holds_rules(settings, change.name, rule_sets)
    for keys in _inner_first(rule_sets):
        place = _place(change.name, keys)
        node, new_node = old.find(*keys), new.find(*keys)
        if new_node is None or (node is not None and old.source(node) == new.source(new_node)):
            continue
        if node is None or is_blank(change.old):
            settings.remember(place, Before(Was.MISSING))
        elif isinstance(node.value, str):
            settings.remember(place, Before(Was.WORD))
        elif settings.before(place) is None and not is_origin_unknown:
            settings.remember(place, Before(Was.CONTAINER, *old.padding(node)))
    if is_blank(change.old):
        settings.remember_file(change.name)
    return change


def has_written(settings: AgentSettings, file: str) -> bool:
    """Whether the record says that we changed this very file."""
    return settings.before(_place(file, ())) is not None


def holds_rules(settings: AgentSettings, file: str, rule_sets: Sequence[RuleSet]) -> bool:
    if not any(settings.owned(rule_set.place) for rule_set in rule_sets):
        return False
    document = _parse(file, settings.read(file))
    return any(_our_rules(settings, document, rule_set) for rule_set in rule_sets)


def undo(settings: AgentSettings, file: str, rule_sets: Sequence[RuleSet]) -> SettingsChange:
    """The change that takes out all that we put into the file."""
    old = settings.read(file)
    held_rules = holds_rules(settings, file, rule_sets)
    change = SettingsChange(file, old, old)
    if not is_blank(old) and (held_rules or has_written(settings, file)):
        change = _without_ours(settings, file, old, rule_sets, held_rules)
    elif '"deny"' in old:
        settings.notes.append(f"{RECORD} lists none of the rules in {file}, so they count as yours and stay.")
    for rule_set in rule_sets:
        settings.own(rule_set.place, ())
    for keys in _inner_first(rule_sets):
        settings.forget(_place(file, keys))
    settings.forget_file(file)
    return change


def _without_ours(
    settings: AgentSettings, file: str, old: str, rule_sets: Sequence[RuleSet], held_rules: bool
) -> SettingsChange:
    document = _parse(file, old)
    touched: set[Keys] = set()
    for rule_set in rule_sets:
        if ours := _our_rules(settings, document, rule_set):
            document.remove_at(rule_set.keys, ours)
            touched.update(_inner_first([rule_set]))
    is_root_ours = False
    for keys in _inner_first(rule_sets):
        node = document.find(*keys)
        if node is None or not isinstance(node.value, dict | list):
            continue
        before = settings.before(_place(file, keys))
        if before is None and keys in touched:
            before = _likely_before(document, node)
        if before is None:
            continue
        if before.was is not Was.MISSING or not document.is_hollow(node):
            _restore(document, node, before)
        elif keys:
            document.remove_at(keys[:-1], {node.start})
        else:
            is_root_ours = True
    if not is_root_ours:
        return SettingsChange(file, old, document.text, held_rules=held_rules)
    after_root = document.text[document.root.end :].removeprefix("\r").removeprefix("\n")
    rest = document.text[: document.root.start] + after_root
    return settings.restored(file, old, rest, was_ours_last=not after_root, held_rules=held_rules)


def _parse(file: str, text: str) -> JsoncDocument:
    try:
        return JsoncDocument(text)
    except ValueError as error:
        raise untouched(file, str(error)) from error


def _our_rules(settings: AgentSettings, document: JsoncDocument, rule_set: RuleSet) -> set[int]:
    """Where each of our rules starts. We wrote each once, so a second copy is the user's."""
    container = document.find(*rule_set.keys)
    owned = settings.owned(rule_set.place)
    starts: dict[str, int] = {}
    for rule in container.children if container else ():
        name = rule_set.name_of(rule)
        if name is not None and name in owned:
            starts.setdefault(name, rule.start)
    return set(starts.values())


def _likely_before(document: JsoncDocument, node: Node) -> Before:
    """What a container was, judged by what is left of it, for a record that does not say."""
    if document.is_hollow(node):
        return Before(Was.MISSING)
    if _WIDENED_BY_US.fullmatch(document.source(node)):
        return Before(Was.WORD)
    opening, closing = document.padding(node)
    is_on_one_line = "\n" not in document.source(node)[:-1].rstrip()
    return Before(Was.CONTAINER, opening, opening if is_on_one_line else closing)


def _restore(document: JsoncDocument, node: Node, before: Before) -> None:
    """Give a container the form that it had, unless the user has since filled it or laid it out anew."""
    wildcard = _ONLY_A_WILDCARD.fullmatch(document.source(node))
    if before.was is Was.WORD and wildcard:
        document.replace(node, wildcard["word"])
    elif before.was is not Was.MISSING:
        opening, _closing = document.padding(node)
        if document.is_hollow(node) or opening == before.opening:
            document.pad_end(node, before.closing)


def _inner_first(rule_sets: Sequence[RuleSet]) -> list[Keys]:
    """The keys of the rule sets, and of every container above them.

    >>> _inner_first([RuleSet(("permissions", "deny"), "place", str)])
    [('permissions', 'deny'), ('permissions',), ()]
    """
    every = {rule_set.keys[:depth] for rule_set in rule_sets for depth in range(len(rule_set.keys) + 1)}
    return sorted(every, key=lambda keys: (-len(keys), keys))


def _place(file: str, keys: Keys) -> str:
    return f"{file} /{'/'.join(keys)}"
