import os
from contextlib import suppress
from random import Random

import fuzzing
import pytest

from vocabaudit import VocabauditError


@pytest.mark.parametrize("name", fuzzing.TARGETS)
def test_damaged_input_is_read_or_refused(here, monkeypatch, name):
    # The targets replace hundreds of files. To wait for the disk each time is to wait for all else that writes to it.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    (here / ".git").mkdir()  # a project of its own, so that nothing above the folder is read
    target, random = fuzzing.TARGETS[name], Random(0)
    seeds = fuzzing.seeds()[target]
    for seed in seeds:
        target(seed)
    for _ in range(300):
        data = random.choice(seeds)
        for _ in range(random.randint(1, 2)):
            data = fuzzing.mutate(data, random)
        with suppress(VocabauditError):
            target(data)
