"""What a token's spelling alone says about it. This is the weakest evidence."""

import re
import unicodedata

from ..core.roles import Role

_ELEMENTS = """
a abbr address area article aside audio b base bdi bdo blockquote body br button canvas caption cite code col colgroup
data datalist dd del details dfn dialog div dl dt em embed fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head
header hgroup hr html i iframe img input ins kbd label legend li link main map mark menu meta meter nav noscript object
ol optgroup option output p picture pre progress q rp rt ruby s samp script search section select slot small source span
strong style sub summary sup table tbody td template textarea tfoot th thead time title tr track u ul var video wbr
"""
_HTML_ELEMENTS = frozenset(_ELEMENTS.split())

# Each is matched against the whole of a token's `_bare_name`. The first that matches gives the role.
_NAME_PATTERNS = {
    Role.STOP: re.compile(r"end_?of_?(text|sentence|sequence)|eos|/s"),
    Role.TURN_END: re.compile(r"im_end|end_of_turn(_token)?|eo[tm](_id)?|/turn|end|return"),
    Role.TOOL_CALL_END: re.compile(r"/(\w+_)?(tool|function)_?calls?|tool_calls?(_section)?_end|call"),
    Role.TOOL_CALL_START: re.compile(r"(\w+_)?(tool|function)_?calls?|tool_calls?(_section)?_(begin|start)|python_tag"),
    Role.TOOL_RESULT: re.compile(r"/?tool_(response|result|output)s?(_begin|_end)?|observation"),
    Role.REASONING_END: re.compile(r"/(\w+_)?think(ing)?|end_(of_)?(think(ing)?|thought)|/channel"),
    Role.REASONING_START: re.compile(r"(\w+_)?think(ing)?|(start|begin)_(of_)?(think(ing)?|thought)|channel"),
    Role.START: re.compile(r"(begin|beginning|start)_?of_?(text|sentence|sequence)|bos|s"),
    Role.TURN_START: re.compile(
        r"im_(start|sep)|start_of_turn|turn|user|assistant|system|(start|end)_header_id|/?inst"
    ),
    Role.MEDIA: re.compile(r"/?(\w+_)?(image|img|vision|video|audio|media)(_\w+)?"),
    Role.FILL_IN_MIDDLE: re.compile(r"(\w+_)?fim(_\w+)?|prefix|middle|suffix"),
    Role.PLACEHOLDER: re.compile(r"(\w+_)?(unused|reserved|special|place_?holder|extra_id|dummy|pad|control)\w*\d"),
}

# The tokens at which a server stops because of their names, whatever the model's files say. The source is
# `special_eog_ids` in src/llama-vocab.cpp of github.com/ggml-org/llama.cpp. The name </s> is left out: it is also HTML,
# and where it is a special token, it is a stop token already. These end a turn or a text in some model:
END_TOKENS = frozenset(
    {
        "<|eot_id|>",
        "<|eom_id|>",
        "<|im_end|>",
        "<|end|>",
        "<|return|>",
        "<|call|>",
        "<|calls|>",
        "<|flush|>",
        "<|endoftext|>",
        "<|end_of_text|>",
        "<|tool_response>",
        "<end_of_turn>",
        "<end_of_utterance>",
        "<eos>",
        "<turn|>",
        "<EOT>",
        "_<EOT>",
        "[EOT]",
        "[EOS]",
        "[e~[",
        "<｜end▁of▁sentence｜>",
    }
)
# In a fill-in-the-middle prompt these pad, name a repository or separate files, so a completion is over at them.
_PADS = {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}
_REPOSITORIES = {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"}
_FILE_SEPARATORS = {"<|file_sep|>"}

STOPS_BY_NAME = END_TOKENS | _PADS | _REPOSITORIES | _FILE_SEPARATORS


def is_blank(text: str) -> bool:
    """Whether the text is only whitespace. SentencePiece writes a space as "▁"."""
    return not text.replace("▁", " ").strip()


def is_plain(text: str) -> bool:
    """Whether the text reads as content: whitespace, letters, one ordinary character or a standard HTML element.

    >>> [is_plain(text) for text in ("think", "</table>", "</think>")]
    [True, True, False]
    """
    if is_blank(text) or text.strip("▁ ").isalpha():
        return True
    if len(text) == 1:
        # The categories that start with C are those of control, format, private and unassigned characters.
        return not unicodedata.category(text).startswith("C")
    element = re.fullmatch(r"</?(?P<name>\w+)/?>", text)
    return element is not None and element["name"] in _HTML_ELEMENTS


def is_closing_tag(text: str) -> bool:
    """Whether a slash comes before the name, as in </think> and [/INST]."""
    return re.match(r"\W*/", text) is not None


def is_xml_tag(text: str) -> bool:
    """Whether the text is a whole tag in angle brackets that ends with its name.

    >>> [is_xml_tag(text) for text in ("</minimax:tool_call>", "<|call|>", "<function=", "</parameter >")]
    [True, False, False, False]
    """
    return re.fullmatch(r"<[^\s<>|]*\w>", text) is not None


def role_of(text: str) -> Role | None:
    """The role that tokens of this name have in well-known models, whatever brackets stand around it.

    >>> print(role_of("[/THINK]"), role_of("<|im_end|>"), role_of("<q1>"))
    reasoning_end turn_end None
    """
    name = _bare_name(text)
    for role, pattern in _NAME_PATTERNS.items():
        if pattern.fullmatch(name):
            return role
    return None


def _bare_name(text: str) -> str:
    """The token's words in lower case, joined by "_". A closing tag gets "/" in front.

    >>> [_bare_name(text) for text in ("<｜end▁of▁sentence｜>", "[/INST]", "<turn|>")]
    ['end_of_sentence', '/inst', '/turn']
    """
    name = "_".join(re.findall(r"[a-z0-9]+", text.lower()))
    closes_as_in_gemma4 = re.fullmatch(r"<\w+\|>", text)  # it opens with <|turn> and closes with <turn|>
    if is_closing_tag(text) or closes_as_in_gemma4:
        return f"/{name}"
    return name
