"""Starts OpenCode behind the proxy.

A conversation stores the name of its provider. So the user's providers for the upstream stay, with their names and
settings, and only their URL and key change. All others are turned off. A user who has none gets one of ours.

The config may come from many files, variables and plugins, so OpenCode itself is asked for the result. Our changes go
in OPENCODE_CONFIG_CONTENT, which it merges over the user's and the project's config.
"""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..core.errors import VocabauditError
from .command import Command
from .deny.jsonc import Document
from .interface import RUN_KEY_VARIABLE, Launch, LaunchRequest

PROGRAMS = frozenset({"opencode", "opencode-ai"})

_OUR_PROVIDER = "vocabaudit"
_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_MODEL_FLAGS = ("-m", "--model")
# A folder may have the name of one of these subcommands, or of a value of these flags.
_SUBCOMMANDS = ("run", "serve", "web", "acp", "attach", "pr", "github")
_VALUE_FLAGS = (*_MODEL_FLAGS, "--agent", "--prompt", "-s", "--session")
_ANSWER_SECONDS = 120  # its first start may install plugins
# OpenCode would replace these with a variable or a file's text, and send that to the server as the model's name.
_SUBSTITUTION = re.compile(r"\{(env|file):")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")

_Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Provider:
    """One whose requests go to the upstream."""

    url: str  # at the proxy
    models: Mapping[str, str]  # the server's name for each of its models


def launch(request: LaunchRequest) -> Launch:
    own_variable = _users_variable(request)
    notes = []
    config: _Json = {}
    providers: dict[str, _Provider] = {}
    try:
        config = _resolved_config(request)
        providers = _configured_providers(request, config) or _catalog_providers(request, config)
        why_ours = f"OpenCode has no provider for {request.upstream_url}"
    except (OSError, ValueError, subprocess.SubprocessError):
        why_ours = "OpenCode could not be asked for your providers"
    if not providers:
        notes.append(f"{why_ours}, so `run` adds one. To resume a conversation without `run`, give OpenCode a --model.")
    # Settings and agents may name our provider.
    if not providers or _OUR_PROVIDER in config.get("provider", {}) or f'"{_OUR_PROVIDER}/' in json.dumps(config):
        providers.setdefault(_OUR_PROVIDER, _Provider(request.openai_url, {}))

    choice = _choice(request, config, providers)
    ours = {
        "provider": {name: _redirected(request, config, name, provider) for name, provider in providers.items()},
        "enabled_providers": list(providers),
        **_model_settings(config, providers, choice),
    }
    command = request.command
    if choice:
        if _SUBSTITUTION.search(choice):
            raise VocabauditError("OpenCode cannot use a model whose name holds {env: or {file:.")
        name, _, model = choice.partition("/")
        ours = _merged(ours, {"provider": {name: {"models": {model: {}}}}})
        command = command.with_value(choice, *_MODEL_FLAGS)

    environment = {**request.environment, _CONFIG_VARIABLE: json.dumps(_merged(own_variable, ours))}
    if request.key is not None:
        environment[RUN_KEY_VARIABLE] = request.key
    if command.has_flag("--attach") or command.arguments[:1] == ("attach",):
        notes.append("An OpenCode server that you attach to is not shielded, unless `run` started it too.")
    return Launch(command.words, environment, notes)


def _ask(request: LaunchRequest, *question: str) -> str:
    """What OpenCode prints, in the folder that it is about to work in."""
    command = request.command
    # A script of the user's own might ignore the question, and start its work.
    start = command.start if Command.parse(command.words).program in PROGRAMS else ("opencode",)
    folder = _project_folder(command)
    program = str(Path(start[0]).absolute()) if Path(start[0]).name != start[0] else start[0]
    flags = ["--pure"] if command.has_flag("--pure") else []
    with tempfile.TemporaryFile() as output:  # it may exit before a pipe has taken a long answer
        subprocess.run(
            [program, *start[1:], *question, *flags],
            cwd=folder,
            env={**request.environment, "PWD": str(folder.absolute())},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            timeout=_ANSWER_SECONDS,
            check=True,
        )
        output.seek(0)
        return output.read().decode(errors="replace")


def _project_folder(command: Command) -> Path:
    """As in `opencode run --dir FOLDER` and `opencode FOLDER`."""
    folder = command.value_of("--dir")
    if folder is None and not set(command.arguments).intersection(_SUBCOMMANDS):
        pairs = pairwise(("", *command.arguments))
        folder = next((word for before, word in pairs if before not in _VALUE_FLAGS and os.path.isdir(word)), None)
    return Path(folder or ".")


def _objects(printed: str) -> list[_Json]:
    """The indented JSON objects in what OpenCode printed. Other lines, such as a plugin's, may stand between them."""
    return [json.loads(text) for text in re.findall(r"^\{\r?$.*?^\}", printed, re.MULTILINE | re.DOTALL)]


def _resolved_config(request: LaunchRequest) -> _Json:
    """Its keys and the values of its headers are hidden."""
    *_, config = _objects(_ask(request, "debug", "config"))
    return config


def _configured_providers(request: LaunchRequest, config: _Json) -> dict[str, _Provider]:
    found = {}
    for name, settings in config.get("provider", {}).items():
        url = _at_proxy(request, settings.get("options", {}).get("baseURL") or settings.get("api", ""))
        if url and _is_enabled(config, name):
            models = {key: model.get("id", key) for key, model in settings.get("models", {}).items()}
            found[name] = _Provider(url, models)
    return found


def _catalog_providers(request: LaunchRequest, config: _Json) -> dict[str, _Provider]:
    """Those that OpenCode knows by itself, such as OpenRouter, and for which the user has only logged in."""
    urls: dict[str, str] = {}
    models: dict[str, dict[str, str]] = {}
    for model in _objects(_ask(request, "models", "--verbose")):
        match model:
            case {"providerID": name, "id": key, "api": {"url": str(url), "id": served_name}}:
                has_own_url = config.get("provider", {}).get(name, {}).get("options", {}).get("baseURL")
                if not has_own_url and (new_url := _at_proxy(request, url)):
                    urls[name] = new_url
                    models.setdefault(name, {})[key] = served_name
    return {name: _Provider(url, models[name]) for name, url in urls.items()}


def _is_enabled(config: _Json, name: str) -> bool:
    return name in config.get("enabled_providers", [name]) and name not in config.get("disabled_providers", [])


def _at_proxy(request: LaunchRequest, url: str) -> str | None:
    """The proxy's URL for one of the upstream. A config that takes its URL from OPENAI_BASE_URL has it already."""
    try:
        server, path = _server_and_path(url)
    except ValueError:
        return None
    for root in (request.upstream_url, request.proxy_url):
        root_server, root_path = _server_and_path(root)
        if server == root_server and f"{path}/".startswith(f"{root_path}/"):
            return request.proxy_url + path.removeprefix(root_path)
    return None


def _server_and_path(url: str) -> tuple[str, str]:
    """One spelling for all URLs that mean the same.

    >>> _server_and_path("http://127.0.0.1/v1/")
    ('http://localhost:80', '/v1')
    """
    parts = urlsplit(url)
    host = "localhost" if parts.hostname in _THIS_MACHINE else parts.hostname
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{host}:{port}", parts.path.rstrip("/")


def _choice(request: LaunchRequest, config: _Json, providers: Mapping[str, _Provider]) -> str:
    """The model to use, as PROVIDER/MODEL. It is empty where OpenCode can choose as it would without us."""
    offered = {f"{name}/{key}": served for name, one in providers.items() for key, served in one.models.items()}
    named = request.command.value_of(*_MODEL_FLAGS)
    if named is not None:
        if named in offered:
            return named
        if named not in request.served_models and named not in offered.values():
            if named.partition("/")[0] in providers:
                return named
            named = named.split("/", 1)[-1]  # OpenCode has a provider before the name, as in ollama/qwen3
    elif offered and (request.model is None or list(request.served_models) == [request.model]):
        # A server with one model may answer to any name, and the user's settings stand under the name that they chose.
        default = config.get("model", "")
        has_another = default.partition("/")[0] in providers and default not in offered  # as from OpenCode's catalog
        return next(iter(offered)) if len(offered) == 1 and not has_another else ""
    elif request.model is None:
        raise request.no_model_error("--model NAME")
    else:
        named = request.model
    fitting = [choice for choice, served in offered.items() if named in (served, f"{served}:latest")]
    if config.get("model") in fitting:
        return str(config["model"])
    return fitting[0] if fitting else f"{next(iter(providers))}/{named}"


def _model_settings(config: _Json, providers: Mapping[str, _Provider], choice: str) -> _Json:
    """`choice` wherever the user names a model of a provider that is off. To OpenCode, an empty one is none."""

    def is_off(model: str | None) -> bool:
        return bool(model) and str(model).partition("/")[0] not in providers

    settings: _Json = {key: choice for key in ("model", "small_model") if is_off(config.get(key))}
    for section in ("agent", "mode"):
        agents = config.get(section, {})
        settings[section] = {name: {"model": choice} for name, agent in agents.items() if is_off(agent.get("model"))}
    if choice:
        settings["model"] = choice
        if not config.get("small_model"):
            settings["small_model"] = choice
        # An agent's model wins over a conversation's, so one that began with another provider goes on too.
        settings["agent"]["build"] = {"model": choice}
        if not config.get("agent", {}).get("plan", {}).get("model"):
            settings["agent"]["plan"] = {"model": choice}
    return settings


def _redirected(request: LaunchRequest, config: _Json, name: str, provider: _Provider) -> _Json:
    """What must change in a provider's settings."""
    changes: _Json = {"options": {"baseURL": provider.url}, "models": {}}
    if name == _OUR_PROVIDER and not provider.models:
        changes["npm"] = "@ai-sdk/openai-compatible"
        changes["options"]["apiKey"] = "{env:OPENAI_API_KEY}"
        changes["models"] = {model: {} for model in request.served_models if not _SUBSTITUTION.search(model)}
    if request.key is not None:
        key = f"{{env:{RUN_KEY_VARIABLE}}}"
        theirs = config.get("provider", {}).get(name, {})
        changes["options"] |= {"apiKey": key, "headers": _key_headers(theirs.get("options", {}), key)}
        for model, settings in theirs.get("models", {}).items():
            changes["models"][model] = {"headers": _key_headers(settings, key)}
    return changes


def _key_headers(settings: _Json, key: str) -> dict[str, str]:
    """Our key for those of the user's headers that would replace the one that `apiKey` makes."""
    values = {"authorization": f"Bearer {key}", "x-api-key": key, "api-key": key}
    return {name: values[name.lower()] for name in settings.get("headers", {}) if name.lower() in values}


def _users_variable(request: LaunchRequest) -> _Json:
    """What the user has in the variable already."""
    try:
        return dict(Document(request.environment.get(_CONFIG_VARIABLE, "")).root.value)
    except ValueError as error:
        raise VocabauditError(f"{_CONFIG_VARIABLE} cannot be read: {error}") from error


def _merged(theirs: _Json, ours: _Json) -> _Json:
    """Both configs in one. Where they differ, ours wins.

    >>> _merged({"agent": {"plan": {"steps": 5, "model": "a"}}}, {"agent": {"plan": {"model": "b"}}})
    {'agent': {'plan': {'steps': 5, 'model': 'b'}}}
    """
    merged = dict(theirs)
    for key, value in ours.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged
