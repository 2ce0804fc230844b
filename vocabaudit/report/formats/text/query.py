"""A text's tokens, with its markers picked out."""

from collections.abc import Iterator, Sequence

from ....core.profile import Marker
from ....query import Answers, Piece, Result
from ... import words
from ...view import Cell, Styled, View

_ROWS_ON_A_SCREEN = 40
_TITLE_LENGTH = 60


def render_query(answers: Answers, view: View) -> Iterator[str]:
    for number, result in enumerate(answers.results):
        if number > 0:
            yield "\n"
        yield from _tokenized_text(result, view)
    if answers.notes:
        yield "\n"
        yield from view.lines(answers.notes, "dim")


def _tokenized_text(result: Result, view: View) -> Iterator[str]:
    yield view.line(_title(result), "bold")
    shows_all = view.everything or len(result.pieces) <= _ROWS_ON_A_SCREEN
    shown: Sequence[Piece] = result.pieces
    if not shows_all:
        shown = [piece for piece in result.pieces if piece.marker][:_ROWS_ON_A_SCREEN]
    rows = _token_rows(shown, result.markers) + _delimiter_rows(shown, result.markers)
    yield from view.table([], rows, indent="  ")
    if not shows_all:
        yield view.line("  Only markers are shown. --all shows every token.", "dim")


def _title(result: Result) -> str:
    text = result.text
    if len(text) > _TITLE_LENGTH:
        text = text[:_TITLE_LENGTH] + "..."
    markers = words.count(len(result.markers), "marker")
    if any(piece.id is None for piece in result.pieces):  # then the number of tokens is not known
        return f"{text}: {markers}"
    return f"{text}: {words.count(len(result.pieces), 'token')}, {markers}"


def _token_rows(pieces: Sequence[Piece], markers: Sequence[Marker]) -> list[list[Cell]]:
    by_text = {marker.text: marker for marker in markers}
    by_id = {marker.id: marker for marker in markers}
    rows: list[list[Cell]] = []
    for piece in pieces:
        token_id = "?" if piece.id is None else str(piece.id)
        quoted = f'"{piece.text}"'
        marker = by_text.get(piece.text) or by_id.get(piece.id)
        if piece.marker and marker:
            rows.append([token_id, Styled(quoted, marker.severity), Styled(_remark(marker), marker.severity)])
        else:
            rows.append([token_id, quoted, ""])
    return rows


def _delimiter_rows(pieces: Sequence[Piece], markers: Sequence[Marker]) -> list[list[Cell]]:
    """A delimiter can span several ordinary tokens. Then no token's row shows it, so it gets its own."""
    listed = {piece.text for piece in pieces if piece.marker}
    distinct = {marker.text: marker for marker in markers}
    rows: list[list[Cell]] = []
    for marker in distinct.values():
        if marker.kind == "delimiter" and marker.text not in listed:
            rows.append(["-", Styled(f'"{marker.text}"', marker.severity), _remark(marker)])
    return rows


def _remark(marker: Marker) -> str:
    return f"{marker.severity}: {marker.reason}"
