"""Plumbing that knows nothing of any one command: files, text and its offsets, workers, matching and escaping."""
