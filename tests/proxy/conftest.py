import pytest
from in_process import ollama_server, rigged


@pytest.fixture(scope="module")
def rig():
    """The proxy with `-m qwen3`, in front of a server that it does not recognise."""
    with rigged() as rig:
        yield rig


@pytest.fixture(scope="module")
def ollama():
    """The same, in front of Ollama."""
    with rigged(ollama_server) as rig:
        yield rig
