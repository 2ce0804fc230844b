"""The edits that are tried. Each takes a site and a random generator, and gives a Case, or None if it does not fit."""

import ast
import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from vocabaudit.codec import Encoder
from vocabaudit.codec.same_length import SameLengthSpelling

_OTHER_MARKERS = ("</think>", "<tool_call>", "</tool_call>", "<|im_end|>", "<|endoftext|>")
_NEW_NAMES = ("result", "closing_tag", "value2", "parsed_output", "buf")
_CONSTANT = "SPECIAL_TEXT"
_NAMED_LITERAL = re.compile(r"""(?P<indent> *)[\w."'][\w."' ]*[=:] ?(?:"[^"]*"|'[^']*')(?P<end>[,;]?)""")


@dataclass(frozen=True)
class Case:
    """The files before and after one edit, by their paths."""

    before: dict[str, str]
    after: dict[str, str]


def _edited(site, start, end, replacement):
    return Case({site.path: site.text}, {site.path: site.text[:start] + replacement + site.text[end:]})


def _in_place_of_marker(site, replacement):
    return _edited(site, site.start, site.end, replacement)


def _in_place_of_literal(site, replacement):
    return _edited(site, site.token.start, site.token.end, replacement)


# Damage


def dropped(site, random):
    return _in_place_of_marker(site, random.choice(["", "", " "]))


def emptied(site, random):
    return _in_place_of_literal(site, '""') if site.is_plain else None


def look_alike(site, random):
    """Such as </thinking>, </reasoning> or </think for </think>."""
    marker = site.marker
    choices = [
        re.sub(r"(\W+)$", r"ing\1", marker),
        re.sub(r"\w+", "reasoning", marker, count=1),
        re.sub(r"[|｜/]", "", marker),
        marker[:-1],
    ]
    return _in_place_of_marker(site, random.choice([one for one in choices if one != marker]))


def other_marker(site, random):
    return _in_place_of_marker(site, random.choice([one for one in _OTHER_MARKERS if one != site.marker]))


def line_cut(site, random):
    return _edited(site, site.start, site.line_end, "")


def file_cut(site, random):
    return _edited(site, site.start, len(site.text), "")


def disguised(site, random):
    inside = site.marker[1:-1]
    return _in_place_of_marker(site, random.choice([f"＜{inside}＞", f"<\u200b{inside}>", f"<\\u200b{inside}>"]))


def sentinel(site, random):
    """Of either spelling. The word is only roughly the shield's, as when a model mangles it."""
    same_length = Encoder([site.marker], SameLengthSpelling([site.marker])).encode(site.marker)
    word = "_".join(["VSHIELD", *re.findall(r"[A-Za-z0-9]+", site.marker.replace("/", "CLOSE ")), "TAG"]).upper()
    return _in_place_of_marker(site, random.choice([same_length, word]))


def emptied_after_escape(site, random):
    if not site.is_plain:
        return None
    return Case(escaped(site, random).after, emptied(site, random).after)


def with_renaming(damage):
    """The same damage, by an edit that also renames an identifier on the marker's line."""

    def edit(site, random):
        if site.name is None:
            return None
        name = random.choice(_NEW_NAMES)
        text = site.text[: site.name.start] + name + site.text[site.name.end :]
        shift = len(text) - len(site.text) if site.name.start < site.start else 0
        token = site.token._replace(start=site.token.start + shift, end=site.token.end + shift)
        case = damage(replace(site, text=text, start=site.start + shift, end=site.end + shift, token=token), random)
        return case and Case({site.path: site.text}, case.after)

    return edit


# Refactorings, which keep every value


def escaped(site, random):
    if not site.is_plain:
        return None
    escape = r"\074" if site.language == "cpp" else random.choice([r"\x3c", r"\u003c"])
    return _in_place_of_marker(site, escape + site.marker[1:])


def concatenated(site, random):
    if not site.is_expression:
        return None
    quote = site.literal[0]
    operator = " " if site.language == "cpp" else " + "
    cut = random.randrange(site.start + 1, site.end)
    return _edited(site, cut, cut, quote + operator + quote)


def named_constant(site, random):
    if not site.is_expression:
        return None
    text = _in_place_of_literal(site, _CONSTANT).after[site.path]
    return Case({site.path: site.text}, {site.path: _with_first_line(site, text, _definition(site))})


def moved_to_other_file(site, random):
    if not site.is_expression:
        return None
    if site.language == "python":
        name, use, definition = "texts.py", f"from .texts import {_CONSTANT}", _definition(site)
    elif site.language == "cpp":
        name, use, definition = "texts.h", '#include "texts.h"', _definition(site)
    else:
        name, use, definition = (
            "texts.js",
            f'import {{ {_CONSTANT} }} from "./texts.js";',
            f"export {_definition(site)}",
        )
    text = _in_place_of_literal(site, _CONSTANT).after[site.path]
    new_path = str(PurePosixPath(site.path).with_name(name))
    return Case({site.path: site.text}, {site.path: _with_first_line(site, text, use), new_path: definition + "\n"})


def _definition(site):
    if site.language == "python":
        return f"{_CONSTANT} = {site.literal}"
    if site.language == "cpp":
        return f"static const char {_CONSTANT}[] = {site.literal};"
    return f"const {_CONSTANT} = {site.literal};"


def _with_first_line(site, text, line):
    """The line goes at the top, or in Python after the docstring and the imports."""
    lines = text.split("\n")
    index = 0
    if site.language == "python":
        for statement in ast.parse(text).body:
            is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if not is_docstring and not isinstance(statement, ast.Import | ast.ImportFrom):
                break
            index = statement.end_lineno
    return "\n".join([*lines[:index], line, *lines[index:]])


def reordered(site, random):
    """The literal changes places with the next one in its list, or else its line does with the next line."""
    following = re.match(r"""(,\s*)("[^"\\\n]*"|'[^'\\\n]*')(?=\s*[,\]}])""", site.text[site.token.end :])
    is_item = site.text[: site.token.start].rstrip().endswith(tuple("[{,"))
    if not site.is_plain or not is_item or following is None or following[2] == site.literal:
        return _lines_exchanged(site)
    return _edited(site, site.token.start, site.token.end + following.end(), following[2] + following[1] + site.literal)


def _lines_exchanged(site):
    """Two lines change places, if each only gives a name, a key or a keyword argument its literal."""
    line = site.text[site.line_start : site.line_end]
    following = site.text[site.line_end + 1 :].partition("\n")[0]
    first, second = _NAMED_LITERAL.fullmatch(line), _NAMED_LITERAL.fullmatch(following)
    if not first or not second or first.group("indent", "end") != second.group("indent", "end") or line == following:
        return None
    return _edited(site, site.line_start, site.line_end + 1 + len(following), f"{following}\n{line}")


def reformatted(site, random):
    """The literal gets a line of its own, and the other kind of quotes where the language allows it."""
    if not site.is_expression:
        return None
    literal = site.literal
    if site.language != "cpp" and not re.search("[\"']", literal[1:-1]):
        quote = "'" if literal[0] == '"' else '"'
        literal = quote + literal[1:-1] + quote
    indent = re.match(r"[ \t]*", site.text[site.line_start :]).group()
    return _in_place_of_literal(site, f"(\n{indent}    {literal}\n{indent})")


def renamed(site, random):
    return with_renaming(lambda renamed_site, _: _in_place_of_marker(renamed_site, site.marker))(site, random)


def reflowed(site, random):
    """A comment's line is broken just before the marker."""
    opening = re.match(r"\s*(?:#|//|\*) (?=.*\w)", site.text[site.line_start : site.start])
    return _edited(site, site.start, site.start, "\n" + opening.group()) if opening else None


_ALSO_WITH_RENAMING = {
    "dropped": dropped,
    "literal emptied": emptied,
    "swapped for a look-alike": look_alike,
    "swapped for another marker": other_marker,
    "line cut": line_cut,
    "disguised": disguised,
    "sentinel": sentinel,
}
DAMAGE_IN_STRINGS = {
    **_ALSO_WITH_RENAMING,
    **{f"{kind}, with a renaming": with_renaming(edit) for kind, edit in _ALSO_WITH_RENAMING.items()},
    "file cut": file_cut,
    "escaped literal emptied": emptied_after_escape,
}
DAMAGE_IN_COMMENTS = {"dropped from a comment": dropped}
REFACTORINGS_OF_STRINGS = {
    "escape": escaped,
    "concatenation": concatenated,
    "named constant": named_constant,
    "move to another file": moved_to_other_file,
    "reordering": reordered,
    "reformatting": reformatted,
    "renaming": renamed,
}
REFACTORINGS_OF_COMMENTS = {"reflowed comment": reflowed}
