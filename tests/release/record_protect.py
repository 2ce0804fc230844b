"""How samples/protect-c52f51e.json was made. It needs a checkout of c52f51e:

PYTHONPATH=CHECKOUT python -P tests/release/record_protect.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

AGENTS = ["opencode", "claude", "aider", "cursor", "qwen", "agents-md"]
FILES = {
    "a.py": "'</think>'\n",
    "q?.py": "'</think>'\n",
    "b\\s.py": "'</think>'\n",
    "opencode.json": '{"permission": "ask"}',
    ".claude/settings.json": '{ "model": "mine" }\n',
    ".aiderignore": "mine",
}

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for path, text in FILES.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    options = [f"--agent={agent}" for agent in AGENTS]
    subprocess.run([sys.executable, "-P", "-m", "vocabaudit", "protect", name, "-m", "qwen3", *options], check=True)
    after = {str(path.relative_to(folder)): path.read_text() for path in sorted(folder.rglob("*")) if path.is_file()}
assert "denied" not in json.loads(after[".vocabaudit-protect.json"]), "This is a later commit."
sample = Path(__file__).parent / "samples/protect-c52f51e.json"
sample.write_text(json.dumps({"before": FILES, "after": after}, indent=1) + "\n")
