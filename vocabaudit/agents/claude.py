"""Claude Code. Its Edit rules cover writing too. A denial beats every other rule, so order does not matter."""

from collections.abc import Sequence

from .claude_launch import launch
from .deny import json_undo
from .deny.ignore_file import lenient_pattern_for, path_of
from .deny.jsonc import Container, Document
from .deny.project import Change, Project, untouched
from .interface import Launch, Launchable, LaunchRequest, Protectable

_FILE = ".claude/settings.json"
_DENY_LIST = ("permissions", "deny")
_RULE_SETS = [json_undo.RuleSet(_DENY_LIST, _FILE, lambda rule: str(rule.value))]


class ClaudeCode(Protectable, Launchable):
    name = "claude"
    programs = frozenset({"claude", "@anthropic-ai/claude-code"})

    def launch(self, request: LaunchRequest) -> Launch:
        return launch(request)

    def deny(self, project: Project, paths: Sequence[str]) -> Change:
        old = project.read(_FILE)
        wanted = _rules_for(paths)
        if wanted:
            project.notes.append(
                "Claude Code follows these rules only when it is started in the folder that holds .claude, "
                "not in a subfolder."
            )
        try:
            document = Document(old)
            if not wanted and document.find(*_DENY_LIST) is None:
                project.own(_FILE, ())
                return Change(_FILE, old, old)
            _update(project, document, wanted)
        except ValueError as error:
            raise untouched(_FILE, str(error)) from error
        return json_undo.remember(project, Change(_FILE, old, document.text), _RULE_SETS)

    def denied_paths(self, project: Project) -> set[str]:
        patterns = [rule.partition("(")[2].removesuffix(")") for rule in project.owned(_FILE)]
        return {path_of(pattern) for pattern in patterns}

    def remove_rules(self, project: Project) -> list[Change]:
        return [json_undo.undo(project, _FILE, _RULE_SETS)]


def _rules_for(paths: Sequence[str]) -> list[str]:
    """The rules that deny some paths. A rule's path is in gitignore syntax.

    >>> _rules_for(["src/a.py"])
    ['Read(/src/a.py)', 'Edit(/src/a.py)']
    """
    rules = []
    for pattern in dict.fromkeys(lenient_pattern_for(path) for path in paths):
        rules += [f"Read({pattern})", f"Edit({pattern})"]
    return rules


def _update(project: Project, document: Document, wanted: Sequence[str]) -> None:
    """Remove our stale rules and add the missing ones. A wanted rule that the user wrote does not become ours."""
    owned = project.owned(_FILE)
    stale = owned.difference(wanted)
    document.remove(document.container(_DENY_LIST, Container.LIST), lambda rule: str(rule.value) in stale)
    deny_list = document.container(_DENY_LIST, Container.LIST)
    present = {str(rule) for rule in deny_list.value}
    missing = [rule for rule in wanted if rule not in present]
    document.append(deny_list, [project.harmless.json_string(rule) for rule in missing])
    project.own(_FILE, (owned - stale).union(missing))
