"""Reads roles from a rendered chat template: what stands around a planted value shows its role.

The template has rendered the conversations of `core.conversations`, whose texts are planted values such as ANSWER.
If it wrote `ANSWER<|im_end|>`, then <|im_end|> ends a turn, whatever its name suggests.

The examples here give a conversation as its pieces (see `lexer`). A "frame" is the run of tokens and tags between two
planted values.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...core.roles import Role
from ..conversations import ANSWER, CALL_ID, FUNCTION, KEY_1, KEY_2, QUESTION, REASONING, UNKNOWN, VALUE_1, VALUE_2
from . import names
from .lexer import Lexer, is_planted


@dataclass(frozen=True, slots=True)
class Reading:
    """What one template shows: the role of each token or tag by its place, and every token that it wrote."""

    roles: Mapping[str, Role]
    rendered: frozenset[str]


@dataclass(frozen=True, slots=True)
class _Chats:
    """The pieces of each conversation, from the user's question on. One that the template refused has none."""

    question: Sequence[str] = ()  # the user asks
    prompt: Sequence[str] = ()  # the same, with the assistant's turn opened
    answer: Sequence[str] = ()  # the assistant reasons and answers
    dialogue: Sequence[str] = ()  # the assistant answers, and the user follows up
    call: Sequence[str] = ()  # the assistant reasons and calls a tool with two arguments
    result: Sequence[str] = ()  # the same, then the tool's result and an answer


def mentions(source: str, tokens: Collection[str]) -> frozenset[str]:
    """The tokens that a template's source names, in any branch."""
    return frozenset(Lexer(tokens).tokens(source))


def read(texts: Mapping[str, str], tokens: Collection[str]) -> Reading:
    """The roles that the rendered conversations show. `texts` has each conversation's text by its name.

    >>> texts = {"answer": f"{QUESTION}<end><a>{REASONING}<b>{ANSWER}<end>"}
    >>> {piece: str(role) for piece, role in read(texts, ["<a>", "<b>", "<end>"]).roles.items()}
    {'<end>': 'turn_end', '<b>': 'reasoning_end', '<a>': 'reasoning_start'}
    """
    lexer = Lexer(tokens)
    chats = _cut_into_pieces(texts, lexer)
    never_parsed = _outside_assistant_turn(chats)
    roles: dict[str, Role] = {}
    for role, pieces in _candidates(chats, tokens):
        for piece in pieces:
            # A token is structure wherever it stands. A mere tag matters only where a server's parser looks.
            if not is_planted(piece) and (piece in tokens or piece not in never_parsed):
                roles.setdefault(piece, role)

    rendered: set[str] = set()
    for text in texts.values():
        rendered.update(lexer.tokens(text))
    return Reading(roles, frozenset(rendered))


def _cut_into_pieces(texts: Mapping[str, str], lexer: Lexer) -> _Chats:
    def pieces_of(name: str) -> list[str]:
        pieces = lexer.pieces(texts.get(name, ""))
        if QUESTION not in pieces:
            return []
        return pieces[pieces.index(QUESTION) :]  # tags before the question are the system prompt's prose

    result = pieces_of("result")
    return _Chats(
        question=pieces_of("question"),
        prompt=pieces_of("prompt"),
        answer=pieces_of("answer"),
        dialogue=pieces_of("dialogue"),
        call=pieces_of("call") or _call_within(result),
        result=result,
    )


def _call_within(result: Sequence[str]) -> Sequence[str]:
    """For a template that will not end a conversation on a call: the call, up to one piece after its last value.

    >>> _call_within(["<call>", VALUE_2, "</call>", "<result>"]) == ["<call>", VALUE_2, "</call>"]
    True
    """
    if VALUE_2 not in result:
        return []
    closer = result.index(VALUE_2) + 1
    return result[: closer + 1]


def _candidates(chats: _Chats, tokens: Collection[str]) -> Iterator[tuple[Role, Sequence[str]]]:
    """Each role with the pieces that stand in its place. The order matters: a piece keeps the first role it gets."""
    header = _assistant_header(chats)
    yield Role.TURN_END, _turn_ends(chats)
    for pieces in (chats.answer, chats.call):
        yield Role.REASONING_END, _frame_after(pieces, REASONING)[:1]
        yield Role.REASONING_START, _frame_before(pieces, REASONING)[-1:]
    yield Role.ARGUMENT_END, _value_closers(chats.call)
    yield Role.ARGUMENT_START, _frame_after(chats.call, VALUE_1)  # what is left of it opens the next key
    between_key_and_value = _frame_after(chats.call, KEY_2)  # in GLM, </arg_key> and <arg_value>
    yield Role.ARGUMENT_END, [piece for piece in between_key_and_value if names.is_closing_tag(piece)]
    yield Role.ARGUMENT_START, between_key_and_value
    yield Role.TOOL_CALL_END, _call_closers(chats)
    yield Role.TURN_START, header[:1]
    yield Role.TOOL_CALL_START, _only_in_call(chats)
    yield Role.TOOL_RESULT, [piece for piece in _only_in_result(chats) if piece in tokens]
    yield Role.CHAT_FORMAT, [*chats.answer, *chats.dialogue, *header]


def _user_closers(chats: _Chats) -> list[str]:
    return _frame_after(chats.question, QUESTION)


def _assistant_header(chats: _Chats) -> list[str]:
    """What opens the assistant's turn: what the prompt has after the question, but for the end of the user's turn.

    >>> chatml = _Chats(question=[QUESTION, "<|im_end|>"], prompt=[QUESTION, "<|im_end|>", "<|im_start|>"])
    >>> _assistant_header(chatml)
    ['<|im_start|>']
    """
    return _without(_frame_after(chats.prompt, QUESTION), _user_closers(chats)[:1])


def _answer_closers(chats: _Chats) -> list[str]:
    """What follows the last answer. Some templates open a new turn there unasked, and that header closes nothing.

    >>> llama3 = _Chats(
    ...     question=[QUESTION, "<|eot_id|>", "<|start_header_id|>"],
    ...     prompt=[QUESTION, "<|eot_id|>", "<|start_header_id|>"],
    ...     answer=[ANSWER, "<|eot_id|>", "<|start_header_id|>"],
    ... )
    >>> _answer_closers(llama3)
    ['<|eot_id|>']
    """
    return _without(_frame_after(chats.answer, ANSWER), _assistant_header(chats))


def _turn_ends(chats: _Chats) -> list[str]:
    """What ends the assistant's turn. gpt-oss ends the last answer with one token, and earlier ones with another.

    >>> _turn_ends(_Chats(answer=[ANSWER, "<|return|>"], dialogue=[ANSWER, "<|end|>", "<|start|>"]))
    ['<|return|>', '<|end|>']
    """
    closers = _answer_closers(chats)
    ends = closers + _frame_after(chats.dialogue, ANSWER)[:1]
    if not closers:
        ends += _speaker_after_call(chats)
    return ends


def _speaker_after_call(chats: _Chats) -> list[str]:
    """The first piece that a tool's result adds after a call.

    GLM has no token that closes a turn: the next speaker's token ends it, and after a call the tool is that speaker.

    >>> call = [VALUE_2, "</arg_value>", "</tool_call>"]
    >>> _speaker_after_call(_Chats(call=call, result=[*call, "<|observation|>", "<tool_response>"]))
    ['<|observation|>']
    """
    end_of_call = _frame_after(chats.call, VALUE_2)
    added_by_result = _frame_after(chats.result, VALUE_2)[len(end_of_call) :]
    return added_by_result[:1]


def _value_closers(call: Sequence[str]) -> list[str]:
    """What stands between two arguments and closes the first. A piece that also precedes the first key is an opener.

    >>> qwen3_coder = ["<parameter=", KEY_1, VALUE_1, "</parameter>", "<parameter=", KEY_2, VALUE_2]
    >>> _value_closers(qwen3_coder)
    ['</parameter>']
    """
    return _without(_frame_after(call, VALUE_1), _frame_before(call, KEY_1))


def _call_closers(chats: _Chats) -> list[str]:
    """What follows a call's last value. A template may put the function's name or the call's id after the arguments.

    >>> _call_closers(_Chats(call=["<call>", VALUE_2, FUNCTION, "</call>"]))
    ['</call>']
    """
    unnamed_call = _without(chats.call, (FUNCTION, CALL_ID))
    return _without(_frame_after(unnamed_call, VALUE_2), _assistant_header(chats))


def _only_in_call(chats: _Chats) -> list[str]:
    """What a call has and a plain answer lacks. Once its closers and arguments have their roles, the rest opens it.

    >>> _only_in_call(_Chats(answer=["<|im_start|>"], call=["<|im_start|>", "<tool_call>"]))
    ['<tool_call>']
    """
    return _without(chats.call, [*chats.answer, *_user_closers(chats)])


def _only_in_result(chats: _Chats) -> list[str]:
    """What appears only once a tool has answered.

    >>> _only_in_result(_Chats(call=["</tool_call>"], result=["</tool_call>", "<tool_response>"]))
    ['<tool_response>']
    """
    return _without(chats.result, [*_inside_assistant_turn(chats), *chats.dialogue])


def _inside_assistant_turn(chats: _Chats) -> set[str]:
    return {*chats.answer, *chats.call, *_assistant_header(chats)}


def _outside_assistant_turn(chats: _Chats) -> set[str]:
    """The pieces that the model never writes. A server parses only the model's reply, so it never acts on these.

    >>> answer = [QUESTION, "</user>", "<assistant>", ANSWER, "</assistant>"]
    >>> chats = _Chats(question=[QUESTION, "</user>"], answer=answer, dialogue=[*answer, "<user>"])
    >>> sorted(_outside_assistant_turn(chats))
    ['</user>', '<user>']
    """
    of_other_speakers = {*chats.dialogue, *chats.result} - _inside_assistant_turn(chats)
    # The end of the user's turn is in every conversation, so it needs a test of its own.
    close_only_the_user = set(_user_closers(chats)) - set(_answer_closers(chats))
    return of_other_speakers | close_only_the_user


def _frame_after(pieces: Sequence[str], value: str) -> list[str]:
    """The pieces between the last place of a planted value and the next planted value.

    >>> _frame_after(["<a>", REASONING, "<b>", "<c>", ANSWER, "<d>"], REASONING)
    ['<b>', '<c>']
    """
    backwards = list(reversed(pieces))
    return list(reversed(_frame_before(backwards, value)))


def _frame_before(pieces: Sequence[str], value: str) -> list[str]:
    """The pieces between the first place of a planted value and the planted value before it.

    >>> _frame_before(["<a>", REASONING, "<b>", "<c>", ANSWER, "<d>"], ANSWER)
    ['<b>', '<c>']
    """
    frame: list[str] = []
    for piece in pieces:
        if piece == value:
            return frame
        if is_planted(piece) and piece != UNKNOWN:  # UNKNOWN stands for a token, so it is a part of the frame
            frame = []
        else:
            frame.append(piece)
    return []


def _without(pieces: Sequence[str], unwanted: Collection[str]) -> list[str]:
    dropped = set(unwanted)
    return [piece for piece in pieces if piece not in dropped]
