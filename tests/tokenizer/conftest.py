from functools import cache

import pytest

from vocabaudit import load_profile


@pytest.fixture(scope="session")
def real_profile(reference):
    """Gives the profile of a path among the real tokenizer files. Each is audited once for all tests."""
    load_once = cache(load_profile)
    return lambda path: load_once(reference / path)
