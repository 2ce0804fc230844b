"""Reads all strings of a source text, where `fix` reads only those near a marker."""

from vocabaudit.syntax.strings import values_of


def read_values(language, source):
    return values_of(source.nodes(language.literal_types), language, source)
