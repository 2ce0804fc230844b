from functools import cache

import httpcore2
import pytest

shared_ssl_context = cache(httpcore2.default_ssl_context)


@pytest.fixture(autouse=True)
def certificates_loaded_once(monkeypatch):
    """Each connection loads them anew, which takes longer than most of these tests, and none of them uses TLS."""
    monkeypatch.setattr(httpcore2, "default_ssl_context", shared_ssl_context)
