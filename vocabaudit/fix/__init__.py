"""Spells literals so that a program sees the same value, and a tokenizer sees no marker.

The entry is `files.fix_files`. This file imports nothing, since the worker that runs `rewrite.py` must start fast.
"""
