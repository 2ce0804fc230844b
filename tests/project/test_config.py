import pytest
from builders import cli, cli_json, git, process, refusal, serving, write

TREE = {"src/a.py": "'</think>'\n'<think>'\n", "vendor/b.py": "'</think>'\n", "c.py": "'<task>'\n"}


def paths(report):
    return sorted(file["path"] for file in report["files"])


@pytest.mark.parametrize(("name", "head"), [("vocabaudit.toml", ""), ("pyproject.toml", "[tool.vocabaudit]\n")])
def test_models_excludes_and_the_gate_come_from_the_config(here, name, head):
    write(TREE | {name: head + 'models = ["qwen3"]\nexclude = ["vendor/"]\nfail-on = "critical"\n'})
    report = cli_json("scan")
    assert (report["models"], paths(report)) == (["qwen3"], ["src/a.py"])
    assert cli("scan").exit_code == 0
    assert cli("scan", "--fail-on", "high").exit_code == 1
    assert cli_json("scan", "-m", "gemma4")["models"] == ["gemma4"]
    assert cli_json("scan", "--no-config")["summary"]["survey"]


def test_excludes_start_at_the_config_and_hold_for_named_files(here, monkeypatch):
    write(TREE | {"vocabaudit.toml": 'models = "qwen3"\nexclude = ["/vendor"]', "src/vendor/d.py": "'</think>'"})
    result = cli("scan", "vendor/b.py")
    assert (result.exit_code, "every path is excluded" in result.stdout) == (0, True)
    monkeypatch.chdir("src")
    assert paths(cli_json("scan", "..")) == ["a.py", "vendor/d.py"]


def test_a_config_above_the_repository_is_not_used(here, monkeypatch):
    write({"vocabaudit.toml": 'exclude = ["*"]', "repo/a.py": "'</think>'"})
    monkeypatch.chdir("repo")
    git("init")
    assert cli("scan", "-m", "qwen3").exit_code == 1
    assert cli("scan", "-m", "qwen3", "--config", "../vocabaudit.toml").exit_code == 0


def test_extra_markers_are_found_but_do_not_fail_the_config_itself(here):
    write({"vocabaudit.toml": 'models = ["qwen3"]\nextra-markers = ["<task>", {text = "@@", severity = "medium"}]'})
    assert cli("scan").exit_code == 0
    write({"c.py": "'<task>' # @@"})
    (file,) = cli_json("scan", "c.py")["files"]
    assert [(f["marker"], f["severity"]) for f in file["findings"]] == [("<task>", "high"), ("@@", "medium")]
    assert "<task>" not in cli("scan").output


def test_accepting_quiets_the_gate_and_keeps_the_verdict(here):
    entry = '[[accept]]\npath = "{}"\nreason = "the parser"\n'
    config = 'models = ["qwen3"]\n' + entry.format("vendor/") + entry.format("src/*.py")
    write(TREE | {"vocabaudit.toml": config + 'marker = "\\u003c/think>"\n' + entry.format("gone.py")})
    report = cli_json("scan")
    found = {(file["path"], f["marker"]): f.get("accepted") for file in report["files"] for f in file["findings"]}
    assert found == {
        ("src/a.py", "</think>"): "the parser",
        ("src/a.py", "<think>"): None,
        ("vendor/b.py", "</think>"): "the parser",
    }
    assert {file["verdict"] for file in report["files"]} == {"shield"}
    assert any("gone.py matches no finding" in note for note in report["notes"])
    assert (cli("scan").exit_code, cli("scan", "vendor").exit_code) == (1, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('fail_on = "high"', "Did you mean fail-on?"),
        ('model = "qwen3"', "Did you mean models?"),
        ('fail-on = "low"', "must be one of"),
        ('[[accept]]\npath = "a"', "in accept[0], object missing required field `reason`"),
        ('[[accept]]\npath = "a"\nreason = " "', "in accept[0], reason must not be blank"),
        ('[[accept]]\npaths = "a"', "Did you mean path?"),
        ("exclude = [1]", "in exclude[0], expected `str`"),
        ('exclude = [" "]', "exclude must hold no blank string"),
        ('models = "a\\tb"', "models must hold no blank string and no control character"),
        ('baseline = ""', "baseline must hold no blank string"),
        ('accept = {path = "a\\n", reason = "b"}', "in accept, path must hold"),
        ('extra-markers = [{text = "a", severity = "low"}]', "severity, the value must be one of critical"),
        ('extra-markers = [{text = "a", why = "b"}]', "The keys are text, severity, reason"),
        pytest.param(f'extra-markers = "{"a" * 5000}"', "may have at most", id="long marker"),
        ('extra-markers = [""]', "needs a text"),
        ('models = ["https://huggingface.co/Qwen/Qwen3-8B"]', "names a model's page"),
        ("models = [", "not valid TOML"),
        ("a." * 200 + "a = 1", "more than 100 parts"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ('models = ["Qwen/Qwen3-8B"]', "cannot make vocabaudit contact"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(here, text, cause):
    write({"vocabaudit.toml": text})
    assert cause in refusal(cli("scan"))


def test_a_config_cannot_lead_to_a_server(here, monkeypatch):
    monkeypatch.setenv("VOCABAUDIT_API_KEY", "secret")
    requests = []
    with serving(lambda request: requests.append(request) or (200, {})) as url:
        write({"vocabaudit.toml": f'models = ["{url}"]', url.replace("//", "/") + "/x": "a folder of that name"})
        for command in (["scan"], ["protect", "--agent", "aider"], ["scan", "--config", "vocabaudit.toml"]):
            assert "names a server" in refusal(cli(*command))
    assert requests == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_opens_as_editors_save_it(here, encoding):
    write({"vocabaudit.toml": '# é\r\nmodels = ["qwen3"]\r\n'.encode(encoding)})
    assert cli_json("scan")["models"] == ["qwen3"]


def test_an_extra_marker_raises_a_severity_and_never_lowers_one(here):
    markers = '[{text = "</think>", severity = "critical", reason = "ours"}, {text = "<think>", severity = "medium"}]'
    write(TREE | {"vocabaudit.toml": f'models = "qwen3"\nextra-markers = {markers}'})
    (file,) = cli_json("scan", "src")["files"]
    assert [finding["severity"] for finding in file["findings"]] == ["critical", "high"]


def test_a_named_config_is_that_of_the_project_wherever_it_lies(here):
    write(TREE | {"ci/strict.toml": '[tool.vocabaudit]\nmodels = "qwen3"\nexclude = "/vendor"', "pyproject.toml": ""})
    assert paths(cli_json("scan", "--config", "ci/strict.toml")) == ["src/a.py"]
    assert "has no [tool.vocabaudit] table" in refusal(cli("scan", "--config", "pyproject.toml"))


def test_a_scan_with_no_config_and_no_baseline_loads_no_schema(here):
    write(TREE)
    imported = process("scan", "-m", "qwen3", env={"PYTHONPROFILEIMPORTTIME": "1"}, text=True).stderr
    assert "vocabaudit.project.config" in imported
    assert [name for name in ("msgspec", "project.baseline", "project.since") if name in imported] == []
