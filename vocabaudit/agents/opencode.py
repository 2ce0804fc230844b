"""OpenCode, whose config has two versions. In both the last matching rule wins, so ours go last.

Version 1:  {"permission": {"read": {"a.py": "deny"}}}
Version 2:  {"permissions": [{"action": "read", "resource": "a.py", "effect": "deny"}]}
"""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase

from ..project.patterns import repository_root
from .deny import json_undo
from .deny.jsonc import Container, Document
from .deny.jsonc_parser import Node
from .deny.kept import UNKNOWN
from .deny.project import Change, Project, untouched
from .interface import Launch, Launchable, LaunchRequest, Protectable
from .opencode_launch import PROGRAMS, launch


class _Version(IntEnum):
    ONE = 1
    TWO = 2


_SECTION = {_Version.ONE: "permission", _Version.TWO: "permissions"}
_ACTIONS = ("read", "edit")
_CONFIGS = ("opencode.jsonc", "opencode.json")
_LATER_CONFIGS = (".opencode/opencode.json", ".opencode/opencode.jsonc")  # OpenCode applies these after ours

# OpenCode would not take these characters literally, and it has no escapes.
_SPECIAL = re.compile(
    r"""
      \*                    # a wildcard
    | [\ud800-\udfff]       # a byte of a file name that is not UTF-8
    | \{(?=env:|file:)      # the config expands {env:...} and {file:...}
    | \A~ | \A\$(?=HOME)    # it also expands a leading home folder
    | \A\d(?=\d*\Z)         # JavaScript would move a key that is an integer to the front
    """,
    re.VERBOSE,
)


class OpenCode(Protectable, Launchable):
    name = "opencode"
    programs = PROGRAMS

    def launch(self, request: LaunchRequest) -> Launch:
        return launch(request)

    def deny(self, project: Project, paths: Sequence[str]) -> Change:
        file = "opencode.jsonc" if (project.folder / "opencode.jsonc").exists() else "opencode.json"
        old = project.read(file)
        try:
            document = Document(old)
            unedited = document.text  # this is not `old` if the file was empty: the document then has added "{}"
            versions = _versions_to_write(project, document)
            if _Version.ONE in versions:
                patterns = _version_1_patterns(project, paths)
                for action in _ACTIONS:
                    _deny_in_version_1(project, document, action, patterns)
            if _Version.TWO in versions:
                _deny_in_version_2(project, document, _patterns(paths))
        except ValueError as error:
            raise untouched(file, str(error)) from error
        if paths:
            project.notes.extend(_notes_on_overrides(project, document))
        change = Change(file, old, old if document.text == unedited else document.text)
        return json_undo.remember(project, change, _rule_sets())

    def denied_paths(self, project: Project) -> set[str]:
        patterns = {name.partition(" ")[2] for name in project.owned(f"opencode {_SECTION[_Version.TWO]}")}
        # Version 1 puts the same text before every path, so any path shows what that is.
        [sample] = _version_1_patterns(project, ["a"])
        prefix = sample.removesuffix("a")
        for action in _ACTIONS:
            owned = project.owned(f"opencode {_SECTION[_Version.ONE]}.{action}")
            patterns.update(pattern.removeprefix(prefix) for pattern in owned if pattern.startswith(prefix))
        return {pattern.replace("?", UNKNOWN) for pattern in patterns}

    def remove_rules(self, project: Project) -> list[Change]:
        # Since we wrote the rules, the user may have added the config's other name, or renamed it.
        rule_sets = _rule_sets()
        present = [file for file in _CONFIGS if (project.folder / file).exists()]
        files = [file for file in _CONFIGS if json_undo.has_written(project, file)]
        if not set(files).intersection(present):
            holder = next((file for file in present if json_undo.holds_rules(project, file, rule_sets)), None)
            if holder is not None:
                files.append(holder)
        return [json_undo.undo(project, file, rule_sets) for file in files or present or ["opencode.json"]]


def _rule_sets() -> list[json_undo.RuleSet]:
    """Every place in which we may have written rules, in either version."""

    def pattern_if_denied(rule: Node) -> str | None:
        return rule.key if rule.value == "deny" else None

    one, two = _SECTION[_Version.ONE], _SECTION[_Version.TWO]
    rule_sets = [json_undo.RuleSet((one, action), f"opencode {one}.{action}", pattern_if_denied) for action in _ACTIONS]
    return [*rule_sets, json_undo.RuleSet((two,), f"opencode {two}", _denial_name)]


def _versions_to_write(project: Project, document: Document) -> set[_Version]:
    """The version that the user named, or else those that the file already has, or else version 1."""
    if project.opencode_version is not None:
        return {_Version(project.opencode_version)}
    present = {version for version, section in _SECTION.items() if document.find(section)}
    return present or {_Version.ONE}


def _patterns(paths: Sequence[str]) -> list[str]:
    """A pattern for each path. A special character becomes "?", which matches any one character.

    >>> _patterns(["src/a.py", "a*.py", "~a", "2024"])
    ['src/a.py', 'a?.py', '?a', '?024']
    """
    return list(dict.fromkeys(_SPECIAL.sub("?", path) for path in paths))


def _version_1_patterns(project: Project, paths: Sequence[str]) -> list[str]:
    """Version 1 matches a path from the repository's root. Outside a repository it starts at the file system's root."""
    root = repository_root(project.folder)
    if root is None:
        return [f"*/{pattern}" for pattern in _patterns(paths)]
    prefix = "".join(f"{part}/" for part in project.folder.relative_to(root).parts)
    return _patterns([prefix + path for path in paths])


def _deny_in_version_1(project: Project, document: Document, action: str, patterns: Sequence[str]) -> None:
    section = _SECTION[_Version.ONE]
    keys = (section, action)
    place = f"opencode {section}.{action}"
    existing = document.find(*keys)
    if not patterns and (existing is None or not existing.children):
        project.own(place, ())
        return
    if existing is None:
        project.notes.append(
            'If your global OpenCode config sets a permission as one word, such as "ask", these rules replace it. '
            'Write {"*": "ask"} there.'
        )
    _expand_shorthand(document, section)
    _expand_shorthand(document, section, action)
    effects = document.container(keys, Container.OBJECT).value
    if patterns:
        _refuse_later_wildcard(document.container([section], Container.OBJECT), action)

    owned = project.owned(place)
    # If the user has changed the effect of one of our rules, it is theirs now.
    users_rules = {pattern: effect for pattern, effect in effects.items() if pattern not in owned or effect != "deny"}
    entries = {}
    for pattern in patterns:
        if pattern not in users_rules:
            entries[pattern] = f'{project.harmless.json_string(pattern)}: "deny"'
        elif users_rules[pattern] != "deny":
            project.notes.append(f"Your own {action} rule for {pattern} stays, so that is not denied.")

    def name_if_ours(rule: Node) -> str | None:
        return None if rule.key in users_rules else rule.key

    _put_last(document, keys, Container.OBJECT, entries, name_if_ours)
    project.own(place, entries)


def _expand_shorthand(document: Document, *keys: str) -> None:
    """A single word such as "ask" is short for {"*": "ask"}. Rules can be added only to the long form."""
    node = document.find(*keys)
    if node is not None and isinstance(node.value, str):
        document.replace(node, f'{{"*": {document.source(node)}}}')


def _refuse_later_wildcard(section: Node, action: str) -> None:
    """In {"read": {...}, "*": "allow"}, the wildcard would win over every rule under "read"."""
    keys = list(section.value)
    for key in keys[keys.index(action) + 1 :]:
        if section.value[key] != "deny" and fnmatchcase(action, key):
            raise ValueError(f'in permission, "{key}" stands after "{action}" and would undo every denial')


def _deny_in_version_2(project: Project, document: Document, patterns: Sequence[str]) -> None:
    section = _SECTION[_Version.TWO]
    place = f"opencode {section}"
    if not patterns and document.find(section) is None:
        project.own(place, ())
        return
    owned = project.owned(place)
    users_denials = {_denial_name(rule) for rule in document.container([section], Container.LIST).children} - owned
    entries = {}
    for pattern in patterns:
        resource = project.harmless.json_string(pattern)
        for action in _ACTIONS:
            name = f"{action} {pattern}"
            if name not in users_denials:
                entries[name] = f'{{"action": "{action}", "resource": {resource}, "effect": "deny"}}'

    def name_if_ours(rule: Node) -> str | None:
        name = _denial_name(rule)
        return name if name in owned else None

    _put_last(document, [section], Container.LIST, entries, name_if_ours)
    project.own(place, entries)


def _denial_name(rule: Node) -> str | None:
    """How our record names a denial of version 2, such as "read a.py". It is None for any other rule."""
    match rule.value:
        case {"action": action, "resource": resource, "effect": "deny"}:
            return f"{action} {resource}"
    return None


def _put_last(
    document: Document,
    keys: Sequence[str],
    kind: Container,
    entries: dict[str, str],
    name_if_ours: Callable[[Node], str | None],
) -> None:
    """Make `entries` (the JSON text of each rule, by name) our only rules at the keys, after all of the user's."""
    rules = document.container(keys, kind)
    names = [name_if_ours(rule) for rule in rules.children]
    users_names = [name for name in names if name is None]
    if names == [*users_names, *entries]:
        return  # they stand so already, and the user's formatting of them is kept
    document.remove(rules, lambda rule: name_if_ours(rule) is not None)
    document.append(document.container(keys, kind), list(entries.values()))


def _notes_on_overrides(project: Project, document: Document) -> Iterator[str]:
    """A warning for each set of rules that OpenCode applies after ours."""
    agents = document.find("agent") or document.find("agents")
    if agents is not None:
        for agent in agents.children:
            if any(agent.get(section) for section in _SECTION.values()):
                yield f"OpenCode's agent {agent.key} has permissions of its own, which win over these. Check them."
    for file in _LATER_CONFIGS:
        if '"permission' in project.read(file):
            yield f"The permissions in {file} win over these. Check them."
