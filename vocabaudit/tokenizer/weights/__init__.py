"""Finds under-trained tokens: ordinary tokens that a model hardly saw in training, and so cannot copy.

`files` and `safetensors` read the weights, `embeddings` picks the matrices, `references` names tokens that are known
to be untrained, `scores` compares all others with those, and `spelling` finds the text of each that resembles them.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.profile import Marker, Profile, Severity
from ...core.progress import Progress, silent
from ...core.roles import Role
from ...core.vocabulary import Vocabulary
from ..audit.neighbours import with_neighbours
from . import embeddings, files, references, scores, spelling
from .files import NotMeasurableError
from .scores import Scores

_NO_REFERENCE = (
    "The model has no sound reference: no tokens that are known to be untrained and that stand apart from the rest."
)


@dataclass(frozen=True, slots=True)
class Measurement:
    """What a model's embeddings show. An untied model may have two `scores`, and a token need be flagged by one only.

    `markers` are the flagged tokens that text can produce, without those that are markers already.
    """

    scores: tuple[Scores, ...]
    markers: tuple[Marker, ...]


def add_undertrained(profile: Profile, found: Vocabulary | Profile, progress: Progress = silent) -> Profile:
    """The profile with its under-trained tokens, or marked as partial with a note on why they are unknown.

    `found` is what the profile was rated from. Raises VocabauditError if a weights file is damaged.
    """
    if isinstance(found, Profile):
        if any(marker.role == Role.UNDERTRAINED for marker in found.markers):
            return profile
        return _unknown(profile, "A built-in or saved profile has no weights. Name the model's folder or Hub id.")
    try:
        measurement = measure(found, profile, progress)
    except NotMeasurableError as error:
        return _unknown(profile, str(error))
    # The sort is stable, so the new markers come last within their severity.
    markers = sorted(profile.markers + measurement.markers, key=lambda marker: -marker.severity.rank)
    return replace(profile, markers=tuple(markers), notes=(*profile.notes, _describe(measurement)))


def measure(vocabulary: Vocabulary, profile: Profile, progress: Progress = silent) -> Measurement:
    """Score every token. Raises NotMeasurableError where there are no readable weights or no sound reference."""
    if vocabulary.location is None:
        raise NotMeasurableError(
            "Weights are read from safetensors, and not from a server, a GGUF or another single file. "
            "Name the model's folder or Hub id."
        )
    matrices = embeddings.find(files.open_folder(vocabulary.location))
    tokenizer = vocabulary.encoder
    if not isinstance(tokenizer, spelling.Tokenizer):
        raise NotMeasurableError("The model has no tokenizer.json or SentencePiece model to spell its tokens with.")
    rows = matrices.input.shape[0]
    if matrices.output.shape[0] != rows:
        raise NotMeasurableError("The input and output embeddings have different numbers of rows.")
    entries = [tokenizer.entry(id) for id in range(rows)]
    added_ids = {token.id for token in vocabulary.tokens}
    if tokenizer.entry(rows) is not None and rows not in added_ids:
        raise NotMeasurableError(f"The tokenizer has more tokens than the {rows:,} rows of the embeddings.")
    candidates = references.candidates(entries, profile)
    if not candidates:
        raise NotMeasurableError(_NO_REFERENCE)

    is_token = np.array([entry is not None for entry in entries])
    attempts = [scores.by_direction(matrices.output, candidates, is_token, progress)]
    if not matrices.are_tied:
        attempts.append(scores.by_length(matrices.input, candidates, is_token, progress))
    sound = tuple(attempt for attempt in attempts if attempt)
    if not sound:
        raise NotMeasurableError(_NO_REFERENCE)
    return Measurement(sound, _markers(sound, is_token, tokenizer, profile))


def _markers(
    sound: tuple[Scores, ...], is_token: np.ndarray, tokenizer: spelling.Tokenizer, profile: Profile
) -> tuple[Marker, ...]:
    known = {marker.text for marker in profile.markers}
    effect = Role.UNDERTRAINED.effect
    markers = {}
    for score in sound:
        for id in np.flatnonzero(score.flagged() & is_token).tolist():
            text = spelling.producing_text(tokenizer, id)
            if text is None or text in known:
                continue
            known.add(text)
            reason = f"{effect} ({score.name} {score.values[id]:.2f}, threshold {score.threshold:.2f})"
            markers[id] = Marker(text, id, "token", Role.UNDERTRAINED, Severity.HIGH, reason, effect)
    texts = spelling.texts_of(tokenizer, np.flatnonzero(is_token).tolist())
    return tuple(with_neighbours([markers[id] for id in sorted(markers)], tokenizer, texts))


def _describe(measurement: Measurement) -> str:
    sentences = [f"Under-trained tokens that text can produce: {len(measurement.markers):,}."]
    for score in measurement.scores:
        sentences.append(
            f"The {score.name} is {score.typical:.2f} for a typical token and {score.untrained:.2f} for the "
            f"{score.reference.name}, so the threshold is {score.threshold:.2f}."
        )
    return " ".join(sentences)


def _unknown(profile: Profile, why: str) -> Profile:
    note = f"Under-trained tokens could not be looked for. {why}"
    return replace(profile, partial=True, notes=(*profile.notes, note))
