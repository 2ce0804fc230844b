"""Sums up what a faithful copy of a model must keep, so that two models can be compared."""

import hashlib

from ...core.profile import Setup, TokenType
from .interface import Subject
from .stop_mismatch import ruling_stops

_DIGEST_LENGTH = 12


def read_setup(subject: Subject) -> Setup:
    return Setup(
        stop_tokens=_stop_tokens(subject),
        padding=_padding(subject),
        token_types=_token_types(subject),
        templates=_templates(subject),
        end_token=_named(subject, "eos"),
    )


def _stop_tokens(subject: Subject) -> tuple[str, ...] | None:
    claims = ruling_stops(subject)
    if not claims and not subject.is_server:  # a server shows one of its stop tokens, and may have more
        claims = subject.claims("eos")
    return tuple(sorted({subject.text_of(claim) or f"id {claim.id}" for claim in claims})) or None


def _named(subject: Subject, name: str) -> str | None:
    """The token that has this job. The tokenizer's word comes before an id in a config."""
    claims = sorted(subject.claims(name), key=lambda claim: claim.text is None)
    return subject.text_of(claims[0]) if claims else None


def _padding(subject: Subject) -> str | None:
    if subject.claims("pad"):
        return _named(subject, "pad")
    would_name_it = bool(subject.claims("eos")) and not subject.is_server
    return "" if would_name_it else None


def _token_types(subject: Subject) -> tuple[tuple[str, TokenType], ...] | None:
    if subject.vocabulary.evidence == "inferred":
        return None
    texts = {piece for chat in subject.chats for piece in chat.written}
    texts |= subject.texts_of(subject.claims("bos", "eos", "eot", "eom"))
    types: dict[str, TokenType] = {}
    for text in texts:
        if subject.is_ordinary(text):
            types[text] = "ordinary"
        elif text in subject.tokens:
            types[text] = "control" if subject.tokens[text].special else "added"
    return tuple(sorted(types.items())) or None


def _templates(subject: Subject) -> tuple[str, ...] | None:
    vocabulary = subject.vocabulary
    sources = [vocabulary.foreign_template] if vocabulary.foreign_template else vocabulary.templates
    if not sources and (subject.is_server or not subject.facts.claims):
        return None  # a server that hides it, or a lone tokenizer file, which has no place for one
    return tuple(sorted({_digest(source) for source in sources}))


def _digest(source: str) -> str:
    r"""Jinja reads every kind of line break alike and drops the last, so the digest does too.

    >>> _digest("a\r\nb\n") == _digest("a\nb")
    True
    """
    text = source.replace("\r\n", "\n").removesuffix("\n")
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]
