"""Finds the problems in a model's own files. Each check has a module, and a section in docs/problems.md."""

from dataclasses import replace

from ...core.profile import Problem, Profile, Unchecked
from .double_bos import DoubleBos
from .id_mismatch import IdMismatch
from .interface import CannotCheckError, Check, Subject, some_of
from .lossy_text import LossyText
from .pad_is_eos import PadIsEos
from .setup import read_setup
from .stop_mismatch import StopMismatch
from .template_token_missing import TemplateTokenMissing
from .token_type import TokenType
from .turn_end_not_stop import TurnEndNotStop

CHECKS: tuple[Check, ...] = (
    TurnEndNotStop(),
    StopMismatch(),
    TemplateTokenMissing(),
    TokenType(),
    IdMismatch(),
    DoubleBos(),
    PadIsEos(),
    LossyText(),
)


def run_checks(subject: Subject) -> Profile:
    """The subject's profile with its problems, errors first, and with the checks that were and were not made."""
    problems: list[Problem] = []
    checked = []
    unchecked = []
    for check in CHECKS:
        try:
            for problem in check.run(subject):
                problems.append(problem)  # one at a time: a check may find some before it has to give up
        except CannotCheckError as error:
            unchecked.append(Unchecked(check.id, str(error)))
        else:
            checked.append(check.id)
    errors_first = sorted(_once_for_all_templates(problems), key=lambda problem: problem.level != "error")
    return replace(
        subject.profile,
        problems=tuple(errors_first),
        checked=tuple(checked),
        unchecked=tuple(unchecked),
        setup=read_setup(subject),
    )


def _once_for_all_templates(problems: list[Problem]) -> list[Problem]:
    """A model often keeps its template in two files. A fault that they share is one problem, which names both.

    >>> found = [Problem("id", "error", f"The template in {file} is wrong.", (file,)) for file in ("a", "b")]
    >>> [(problem.message, problem.files) for problem in _once_for_all_templates(found)]
    [('The template in a, like that in b, is wrong.', ('a', 'b'))]
    """
    alike: dict[tuple[str, str, str], list[Problem]] = {}
    for problem in dict.fromkeys(problems):
        fault = (
            problem.message.removeprefix(f"The template in {problem.files[0]} ") if problem.files else problem.message
        )
        alike.setdefault((problem.id, problem.level, fault), []).append(problem)
    merged = []
    for (_, _, fault), (first, *others) in alike.items():
        if not others or fault == first.message:
            merged += [first, *others]
            continue
        other_templates = some_of([problem.files[0] for problem in others])
        message = f"The template in {first.files[0]}, like that in {other_templates}, {fault}"
        files = dict.fromkeys(file for problem in (first, *others) for file in problem.files)
        merged.append(replace(first, message=message, files=tuple(files)))
    return merged
