import json
import os
import shutil
import subprocess
import sys

import jsonschema
import nbformat
import pytest
from builders import EXAMPLE, ROOT, cli, git, write
from nbclient import NotebookClient
from programs import CACHE

pytestmark = pytest.mark.live


def test_sarif_fits_its_schema(here):
    schema = json.loads((CACHE / "sarif-schema.json").read_bytes())
    shutil.copytree(EXAMPLE, here, dirs_exist_ok=True)
    write({"é [a].py": "'<think>'", "x.bin": b"\0", "vocabaudit.toml": '[[accept]]\npath = "web"\nreason = "known"'})
    document = json.loads(cli("scan", "--format", "sarif", "--all").stdout)
    assert any(result["suppressions"] for result in document["runs"][0]["results"])
    jsonschema.validate(document, schema)
    with_fixes = json.loads(cli("scan", "-m", "qwen3", "--format", "sarif").stdout)
    assert any("fixes" in result for result in with_fixes["runs"][0]["results"])
    jsonschema.validate(with_fixes, schema)
    document["runs"][0]["results"][0]["level"] = "fatal"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_plots(path):
    notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": path.parent}}).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


def run_hook(repository, name, *files):
    command = [sys.executable, "-m", "pre_commit", "try-repo", repository, name, "--files", *files]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": ""})


def test_pre_commit_honours_excludes_for_named_files(here, repository):
    config = 'models = ["qwen3"]\nexclude = ["vendor/"]'
    write({"vocabaudit.toml": config, "a.py": "'<think>'", "vendor/b.py": "'<think>'"})
    git("init")
    git("add", ".")

    failed = run_hook(repository, "vocabaudit", "a.py", "vendor/b.py")
    assert failed.returncode == 1, failed.stdout
    assert "1 of 1 file is unsafe" in failed.stdout
    assert "a.py:1:2" in failed.stdout
    assert run_hook(repository, "vocabaudit", "vendor/b.py").returncode == 0

    assert "files were modified by this hook" in run_hook(repository, "vocabaudit-fix", "a.py", "vendor/b.py").stdout
    assert ["<think>" in (here / name).read_text() for name in ("a.py", "vendor/b.py")] == [False, True]


def test_the_fix_hook_does_not_count_as_naming_a_vendored_file(here, repository):
    names = ("a.py", "vendor/b.py")
    write({"vocabaudit.toml": 'models = ["qwen3"]'} | dict.fromkeys(names, "'<think>'"))
    git("init")
    git("add", ".")

    assert "is vendored" in run_hook(repository, "vocabaudit-fix", *names).stdout
    assert ["<think>" in (here / name).read_text() for name in names] == [False, True]

    assert cli("fix", "vendor/b.py").exit_code == 0  # by hand, the same name does count
    assert "<think>" not in (here / "vendor/b.py").read_text()


@pytest.mark.parametrize("hook", ["vocabaudit", "vocabaudit-fix"])
def test_a_hook_with_no_model_is_an_error(here, repository, hook):
    write({"a.py": "'<think>'"})
    git("init")
    git("add", ".")

    failed = run_hook(repository, hook, "a.py")
    assert failed.returncode == 1, failed.stdout
    assert "exit code: 2" in failed.stdout
    assert "vocabaudit.toml" in failed.stdout
    assert (here / "a.py").read_text() == "'<think>'"
