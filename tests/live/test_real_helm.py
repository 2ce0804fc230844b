"""A chart renders the same values after `fix`."""

import subprocess
from pathlib import Path

import pytest
import yaml
from builders import cli, write
from programs import CACHE

pytestmark = pytest.mark.live

HEADER = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n"
CHART = {
    "Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0\n",
    "values.yaml": "dir: C:\\new\nstop: '{{ .Release.Name }} </think>'\n",
    "templates/block.yaml": HEADER + '  prompt: |\n    {{ .Values.name | default "helper" }}.<|im_end|>\n',
    "templates/plain.yaml": HEADER + "  prompt: In {{ .Values.dir }} say </think>\n  stop: {{ tpl .Values.stop . }}\n",
}


def render():
    output = subprocess.check_output([CACHE / "kubernetes-helm/bin/helm", "template", "demo", "."])
    return [document["data"] for document in yaml.safe_load_all(output)]


def test_values_are_fixed_and_templates_are_left(here):
    write(CHART)
    before = render()
    assert {"prompt": "In C:\\new say </think>", "stop": "demo </think>"} in before
    assert cli("fix", "-m", "qwen3", *CHART).exit_code == 0
    assert "</think>" not in Path("values.yaml").read_text()
    assert render() == before
