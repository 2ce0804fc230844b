"""Readers that turn each kind of MODEL into a Vocabulary."""
