import shutil
from pathlib import Path

import pytest
import weights
from builders import ROOT, git
from pages import Browser, Firefox, chromium, firefox
from programs import cached, llama_server, ollama_server

# SmolLM2's own template has no tools. The two in this folder add Hermes-style calls.
HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def smollm2():
    return cached("smollm2.gguf", weights.convert_smollm2)


@pytest.fixture(scope="session")
def granite():
    return cached("granite.gguf", weights.convert_granite)


@pytest.fixture(scope="session")
def hollow(reference):
    def build(family):
        (vocabulary,) = (reference / family).glob("*.gguf")
        return cached(f"{family}.gguf", lambda target: weights.hollow_model(vocabulary, target))

    return build


@pytest.fixture(scope="session")
def llamacpp(smollm2):
    with llama_server(smollm2) as url:
        yield url


@pytest.fixture(scope="session")
def ollama(smollm2, hollow):
    base = f"FROM {smollm2}\nPARAMETER num_ctx 2048\nPARAMETER num_thread 1\n"
    chat = f'{base}TEMPLATE """{(HERE / "hermes.gotmpl").read_text()}"""\n'
    models = {"smollm2": chat + "PARAMETER repeat_penalty 1.0\n", "penalized": chat, "untouched": base}
    with ollama_server(models | {name: f"FROM {hollow(name)}" for name in ("gemma4", "phi-3", "llama2")}) as url:
        yield url


@pytest.fixture(scope="session")
def llamacpp_tools(smollm2):
    with llama_server(smollm2, "--jinja", "--chat-template-file", HERE / "hermes.jinja") as url:
        yield url


@pytest.fixture(scope="session")
def llamacpp_granite(granite):
    """A model that is trained to call tools, with its own template."""
    with llama_server(granite, "--jinja") as url:
        yield url


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The package as it stands, uncommitted changes too, in a git repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "vocabaudit", folder / "vocabaudit")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    for command in (["init"], ["add", "."], ["commit", "-m", "Add the package"]):
        git("-C", folder, *command)
    return folder


@pytest.fixture(scope="session")
def in_chromium():
    with chromium() as driver:
        yield Browser(driver)


@pytest.fixture(scope="session")
def in_firefox():
    with firefox() as driver:
        yield Firefox(driver)


@pytest.fixture
def browser(request):
    """A wide, light window with script on, in Chromium unless the test has the mark `in_both_browsers`.

    The test fails if the page logs an error.
    """
    browser = request.getfixturevalue(f"in_{getattr(request, 'param', 'chromium')}")
    browser.reset()
    yield browser
    assert browser.errors() == []
