"""The text that a grammar parses in a file's place, with ASCII characters that it would misread swapped for others.

Few files hold any, so a quick search comes first, and the other patterns are compiled only if it finds something.
"""

import re

# The tokens of C that may hold a quote.
C_QUOTING_TOKEN = r"""
      (?P<comment> //(?:\\\r?\n|[^\n])* | /\*.*?(?:\*/|\Z) )
    | (?P<raw> (?:u8|[uUL])?R"(?P<delimiter>[^\s()\\]{0,16})\( .*? (?:\)(?P=delimiter)"|\Z) )
    | (?P<quoted> (?:u8|[uUL])? (?P<quote>["'])
          (?: \\\r?\n | \\(?:\\\r?\n)*+. | (?!(?P=quote))[^\\\n] )*+ (?P<closed>(?P=quote))? )
    | (?P<number> \d(?:'?\w)* )
"""
# All that lies between those is taken as one piece, which is many times faster than to take each name and sign.
_C_QUOTED_OR_REST = rf"""(?: [^"'/\w]++ | \w++(?!["']) | /(?![/*]) )++ | {C_QUOTING_TOKEN} | \w+"""
# A quote that has `/*` after it in the same line, or that opens a raw string.
_C_DOUBTFUL_QUOTE = r'"(?:(?:[^"\n/]++|(?<=\\)\n|/(?!\*))*+/\*|(?<=R")[^\s()"]*+\()'
_LINKAGE_GUARD = r"""
    (?P<condition> \#[ \t]*(?:ifdef[ \t]+__cplusplus|if[ \t]+defined[ \t(]*__cplusplus[ \t]*+\)?) )
    (?P<brace> \s+ (?:extern\s+"C"\s*\{|\}) (?:[ \t]*/[/*].*+)? \s++ )
    (?P<end> \#[ \t]*endif )"""
_JAVA_COMMENT_OR_LITERAL = r"""//[^\r\n]* | /\*.*?(?:\*/|\Z)
    | "{3} (?:\\.|(?!"{3}).)*+ (?:"{3})? | "(?:\\.|[^"\n])*+"? | '(?:\\.|[^'\n])*+'?"""


def for_c(text: str) -> str:
    """The grammar takes `/*` in a macro's string for a comment, and does not know a splice with CRLF in a string.

    >>> for_c('#define ALL "*/*" /* a */')
    '#define ALL "*_*" /* a */'
    """
    if re.search(_C_DOUBTFUL_QUOTE, text) or "'/*" in text or ("\r" in text and "\\\r\n" in text):
        text = re.sub(_C_QUOTED_OR_REST, _legible_c, text, flags=re.VERBOSE | re.DOTALL)
    if "__cplusplus" in text:
        text = re.sub(_LINKAGE_GUARD, _without_condition, text, flags=re.VERBOSE)
    return text


def _legible_c(token: re.Match[str]) -> str:
    if token["raw"] or token["closed"]:
        return token.group().replace("/", "_").replace("\\\r\n", "\\\n_")
    return token.group()


def _without_condition(guard: re.Match[str]) -> str:
    """Headers open and close `extern "C" {` under two separate conditions, whereas the grammar needs them nested."""
    return " " * len(guard["condition"]) + guard["brace"] + " " * len(guard["end"])


def for_java(text: str) -> str:
    r"""The grammar takes `/*` in a text block for the start of a comment, and does not know `\uu003c`."""
    if '"""' in text or r"\uu" in text:
        return re.sub(_JAVA_COMMENT_OR_LITERAL, _legible_java, text, flags=re.VERBOSE | re.DOTALL)
    return text


def _legible_java(token: re.Match[str]) -> str:
    spelling = token.group()
    if spelling.startswith('"'):
        return spelling.replace("/", "_").replace(r"\uu", r"\tu")
    return spelling
