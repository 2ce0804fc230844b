"""Has a model make small edits in three ways: on a twin with look-alikes for markers, directly, and shielded.

Without --url it starts Granite 4.0 350M from the cache that `make test-live` fills. A server's key is read from
VOCABAUDIT_API_KEY. Run it again with the same folder to go on where it stopped.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2

from vocabaudit import VocabauditError, load_profile

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "tests/helpers"), str(ROOT / "tests/live")]
from programs import cached, llama_server
from proxying import shielding

from ..commits import code_in, copy_of
from .agent import Model, attempt, served_names
from .judge import judge
from .report import DIRECT, SHIELDED, TWIN, chosen, filled, report
from .store import Store
from .tasks import candidates

GRANITE_TOKENS = 120
OTHER_TOKENS = 4096  # room for a model that reasons first


def run_way(store, way, model, tasks, jobs):
    def run(task):
        task_as_sent = filled(task, way)
        made = attempt(model, task_as_sent.request, task_as_sent.before)
        store.save(way, task, made)
        return f"{way} {task.name}: {judge(task_as_sent, made)}"

    missing = [task for task in tasks if store.load(way, task) is None]
    with ThreadPoolExecutor(jobs) as pool:
        for line in pool.map(run, missing):
            print(line, file=sys.stderr)


def audit(address, profile):
    command = [sys.executable, "-P", "-m", "vocabaudit", "audit", address, "--format", "json", "-o", profile]
    subprocess.run(command, check=True)


def short_hash(revision):
    """A column is named by its hash, since a branch may move before the run goes on."""
    command = ["git", "-C", ROOT, "rev-parse", "--quiet", "--verify", "--short", f"{revision}^{{commit}}"]
    found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout.strip()
    if not found:
        raise argparse.ArgumentTypeError(f"this repository has no commit {revision}")
    return found


def measure(store, address, max_tokens, options):
    url, _, name = address.partition("#")
    url = url.rstrip("/").removesuffix("/v1")
    key = os.environ.get("VOCABAUDIT_API_KEY", "")
    if not name:
        names = served_names(url, key)
        if len(names) != 1:
            raise VocabauditError(f"The server has {len(names)} models. Name one, as in URL#name.")
        (name,) = names
    if not store.profile.exists():
        store.folder.mkdir(parents=True, exist_ok=True)
        audit(f"{url}#{name}", store.profile)
    tasks = candidates(load_profile(store.profile))
    store.begin({"model": Path(name).name, "max_tokens": max_tokens}, tasks)

    model = Model(url, name, max_tokens, key)
    run_way(store, TWIN, model, tasks, options.jobs)
    tasks = chosen(store)
    run_way(store, DIRECT, model, tasks, options.jobs)

    def run_shielded(way, profile, *settings):
        with shielding(url, "--no-config", "-m", str(profile), *settings) as shield:
            run_way(store, way, Model(shield.url, name, max_tokens, key), tasks, options.jobs)

    for commit in options.commit:
        with copy_of(commit) as folder, code_in(folder):
            profile = folder / "profile.json"  # its own, since it need not be able to read this checkout's
            audit(f"{url}#{name}", profile)
            run_shielded(f"{SHIELDED}-{commit}", profile)
    if options.spelling:
        run_shielded(f"{SHIELDED}-{options.spelling}", store.profile, "--spelling", options.spelling)
    else:
        run_shielded(SHIELDED, store.profile)


def measure_granite(store, options):
    import weights  # its libraries are slow to load, and a user's own server needs none of them

    model = cached("granite.gguf", weights.convert_granite)
    with llama_server(model, "--jinja", "-np", options.jobs, "-c", 2048 * options.jobs) as url:
        measure(store, url, options.max_tokens or GRANITE_TOKENS, options)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.edits", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the resulting files and the conversations are kept")
    parser.add_argument("--url", help="your own server, as URL or URL#name")
    parser.add_argument("--spelling", choices=["word"], help="for the shield, in place of its default")
    parser.add_argument(
        "--commit", type=short_hash, action="append", default=[], help="adds a column shielded by that commit's proxy"
    )
    parser.add_argument(
        "--max-tokens", type=int, help=f"a turn's limit: {GRANITE_TOKENS}, or {OTHER_TOKENS} with --url"
    )
    parser.add_argument("--jobs", type=int, default=4, help="how many tasks run at once")
    parser.add_argument("--judge-only", action="store_true", help="judge the folder again, without a model")
    options = parser.parse_args(arguments)
    store = Store(options.folder)
    try:
        if options.judge_only:
            pass
        elif options.url:
            measure(store, options.url, options.max_tokens or OTHER_TOKENS, options)
        else:
            measure_granite(store, options)
        print(*report(store), sep="\n")
    except (VocabauditError, httpx2.HTTPError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"The benchmark stopped: {error}")


if __name__ == "__main__":
    main()
