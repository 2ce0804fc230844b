"""Readers that give a Vocabulary: `local`, `hub` and `ollama_store` find the files, and the others read a format."""
