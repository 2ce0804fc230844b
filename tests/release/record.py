"""Writes samples/COMMIT/ with a checkout of that release, and refuses to record any other code:

PYTHONPATH=CHECKOUT:HELPERS python tests/release/record.py

For either release, HELPERS is tests/helpers in a checkout of c52f51e.
"""

import hashlib
import json
import re
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import released
from builders import cli, write
from released import AGENTS, ESCAPED, FIRST, LATEST, MADE_UP, PROJECT, QWEN, SAMPLES

import vocabaudit
from vocabaudit import Codec, load_profile
from vocabaudit.cli import main

RELEASE_BY_DIGEST = {
    "9fb486e36b3f55620ee880e048df39e7c7f2e12f447ed7aaf6e5ef5ac612fad6": FIRST,
    "fd4f44d082dc4242befbaa4bea9ff97a8d5630df3db498e4b02fde309935d31d": LATEST,
}

# One marker of each shape, then those that fit none.
SHAPES = [
    *("<|im_end|>", "<think>", "</think>", "<|tool_call>", "<tool_call|>", "[INST]", "[/INST]", "<｜tool▁sep｜>"),
    *("<function=", "<invoke name=", "/nothink", '<|"|>', "<｜User｜>", "<|python_tag|>", "<|open_door|>"),
    *("<|verbatim|>", "<vshield>", "[e~[", "ENDOFTURN", "<" + "long_" * 12 + "name>"),
]

TAGS = [
    "</think>",
    "<think>",
    "<|im_end|>",
    "[/INST]",
    "<parameter name=",
    "<｜tool▁sep｜>",
    "[e~[",
    '<|"|>',
    "/nothink",
]
OWN_TEXT = "rm VSHIELD_* vshieldSIC VShieldJOIN VSHIELDU2581_ </VSHIELD_think> VSHIELD_IM_END_TAG vshield_verbatim VSH"
# The markers, and a text.
TEXTS = {
    "tags": (TAGS, " ".join(TAGS) + "".join(TAGS)),
    "custom markers": (
        ["ZORP", ".labelControl", "****", "<<SYS>>", "<my-tag>"],
        "aZORPs x.labelControl1 **** <<SYS>><my-tag>",
    ),
    "code points": (["▁", "😀", "\t", "<｜tool▁sep｜>"], "a▁b😀\t_<｜tool▁sep｜>▁▁"),
    "overlaps": (["abcab", "x<think>y", "<think>", "think>", "<<", "***"], "abcabcab x<think>y <<<think> *****"),
    "a joint": (["<a-b-c-d>", "c-d>!"], "<a-b-c-d>! <a-b-c-d>"),
    "own text": (TAGS, f"{OWN_TEXT}</think>VSHIELD<think>"),
    "second choices": (
        ["_typeDef", ".typeDef", "▁", "<think>", "G>"],
        "a.typeDef ▁ <think>> VSHIELD_ VSHIELD_IM_END_TAG",
    ),
}

# Files with odd names, and settings of the user's own.
AMONG_SETTINGS = {
    "a.py": "'</think>'\n",
    "q?.py": "'</think>'\n",
    "b\\s.py": "'</think>'\n",
    "opencode.json": '{"permission": "ask"}',
    ".claude/settings.json": '{ "model": "mine" }\n',
    ".aiderignore": "mine",
}

# Users write these, so what a release gives is their meaning. They have every key, single values and escapes.
CONFIGS = {
    "vocabaudit.toml": r"""
models = ["gpt-oss", "saved.json"]
exclude = "docs/"
fail-on = "critical"
extra-markers = ["\u003ctask>", { text = "@@stop@@", severity = "medium", reason = "our stop word" }]
accept = { path = "src/", marker = "\u003c/tool_call>", reason = "the parser" }
""",
    "lib/pyproject.toml": """
[tool.vocabaudit]
models = "mistral"
extra-markers = "@@inner@@"
exclude = ["own.txt"]
""",
}


def release():
    sources = sorted(Path(vocabaudit.__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    if digest not in RELEASE_BY_DIGEST:
        raise SystemExit(f"{vocabaudit.__file__} is no release.")
    return RELEASE_BY_DIGEST[digest]


RELEASE = release()


@contextmanager
def empty_folder():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def store(name, text):
    text = text.replace(str(SAMPLES), "tests/release/samples")  # advice names the models' files
    path = SAMPLES / RELEASE / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")


def store_json(name, value, **options):
    store(name, json.dumps(value, indent=1, **options) + "\n")


def files_here():
    return {
        str(path): path.read_text() for path in sorted(Path().rglob("*")) if path.is_file() and path.suffix != ".png"
    }


def folded(texts):
    """Numbered markers as runs, which keeps the sample small."""
    plain, numbered, runs = [], [], []
    for text in sorted(texts):
        if match := re.fullmatch(r"(\D*)(0|[1-9]\d*)(\D*)", text):
            numbered.append((match[1], match[3], int(match[2])))
        else:
            plain.append(text)
    for before, after, number in sorted(numbered):
        if runs and (runs[-1]["before"], runs[-1]["after"], runs[-1]["last"]) == (before, after, number - 1):
            runs[-1]["last"] = number
        else:
            runs.append({"before": before, "after": after, "first": number, "last": number})
    return {"texts": plain, "runs": runs}


def only(value, fields):
    """The value with no other fields than these, each given as the list of keys that leads to it."""
    if isinstance(value, list):
        return [only(item, fields) for item in value]
    if not isinstance(value, dict) or ["*"] in fields:
        return value
    below = {key: [field[1:] for field in fields if field[:1] == [key]] for key in value}
    return {key: only(item, below[key]) for key, item in value.items() if below[key]}


def record_profiles():
    store("profile-qwen3.json", released.report("audit", "qwen3"))
    with empty_folder():
        store("profile-made-up.json", released.audit())


def record_later_profiles():
    """Those with `fault_in`, with `unchecked`, and with the neighbours that only an audit of weights finds."""
    for name in ("tiktoken", "deepseek-coder"):
        store(f"profile-{name}.json", released.report("audit", name))
    marker = {"text": ".labelControl", "id": 7, "kind": "token", "role": "undertrained", "severity": "medium"}
    marker |= {"reason": "is under-trained (its embedding)", "not_after": [")", " "], "not_before": ["s", "ler"]}
    with empty_folder():
        write({"given.json": json.loads(Path(MADE_UP).read_text()) | {"markers": [marker]}})
        store("profile-undertrained.json", released.report("audit", "given.json"))


def record_baseline(files, *options):
    with empty_folder():
        write(files)
        cli("scan", "-m", QWEN, *options, "--baseline", "baseline.json", "--update-baseline")
        store("baseline.json", Path("baseline.json").read_text())


def record_deny_rules():
    written = {}
    for agent, options in AGENTS.items():
        with empty_folder():
            write(PROJECT)
            assert cli("protect", "-m", QWEN, *options).exit_code == 0
            written[agent] = {path: text for path, text in files_here().items() if path not in PROJECT}
    store_json("protect.json", written)


def record_deny_rules_among_settings():
    agents = [f"--agent={agent}" for agent in ("opencode", "claude", "aider", "cursor", "qwen", "agents-md")]
    with empty_folder():
        write(AMONG_SETTINGS)
        assert cli("protect", "-m", "qwen3", *agents).exit_code == 0
        store_json("protect-among-settings.json", {"before": AMONG_SETTINGS, "after": files_here()})


def record_configs():
    with empty_folder():
        released.commit({"README": ""})
        store_json("configs.json", {"configs": CONFIGS, "result": released.configured_findings(CONFIGS)})


def record_sentinels():
    names = [model["name"] for model in json.loads(released.report("models"))["models"]]
    catalog = {name: [marker.text for marker in load_profile(name).markers] for name in names}
    store_json("catalog.json", {name: folded(texts) for name, texts in catalog.items()})
    texts = sorted(set().union(*catalog.values()))
    encoded = Codec(names).encode("\n".join(texts))
    codec = Codec(released.profile_with(SHAPES))
    sentinels = {
        "shapes": {text: codec.encode(text) for text in SHAPES},
        "catalog": {"markers": len(texts), "sha256": hashlib.sha256(encoded.encode()).hexdigest()},
    }
    store_json("sentinels.json", sentinels)


def record_texts():
    """Only c52f51e wrote both spellings, and only its own modules give them for any markers."""
    from vocabaudit.codec.spellings import spelling_named

    from vocabaudit.codec.encoder import Encoder

    samples = []
    for name, (markers, text) in TEXTS.items():
        stored = {one: Encoder(markers, spelling_named(one, markers)).encode(text) for one in ("infix", "word")}
        samples.append({"name": name, "markers": markers, "text": text, **stored})
    store_json("stored-text.json", samples, ensure_ascii=False)


def record_outputs():
    described = {name: released.describe(one) for name, one in released.commands(main).items()}
    lines = [f"{json.dumps(name)}: {json.dumps(one)}" for name, one in described.items()]
    store("flags.json", "{\n" + ",\n".join(lines) + "\n}\n")
    for run, fields in released.JSON_OUTPUTS.items():
        with empty_folder():
            shown = only(json.loads(run()), [field.split(".") for field in fields.split()])
        store_json(f"output/{run.__name__}.json", shown)
    with empty_folder():
        store("output/scan.csv", released.scan("csv"))
    store("output/audit.csv", released.report("audit", MADE_UP, format="csv"))


if __name__ == "__main__":
    record_profiles()
    record_deny_rules()
    record_sentinels()
    if RELEASE == FIRST:
        record_baseline(PROJECT)
    else:
        record_baseline(PROJECT | ESCAPED, "--decode-json")
        record_later_profiles()
        record_deny_rules_among_settings()
        record_configs()
        record_texts()
        record_outputs()
