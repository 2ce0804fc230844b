"""Each job at its usual size and at ten times that: python benchmarks/growth.py FOLDER [WORD].

FOLDER keeps the inputs, which take about 1 GB. WORD picks the jobs whose titles hold it.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

from measure import VOCABAUDIT, run

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
from builders import TEMPLATE, TOKENS, profile_of, tokenizer_json, write, write_gguf

from vocabaudit.core.profile import profile_document

MB = 1_000_000
CLEAN = "total = compute(first, second) + offset  # a line of ordinary code\n"
MARKED = 'end = text.find("</think>")  # a line with a marker\n'
MOST_GROWTH = 15  # ten, and the drift of a shared machine


def many_files(folder, count):
    """One in a thousand holds a marker. All but the first thousand are hard links, so that both sizes stay cached."""
    files = {f"0/{n}.py": CLEAN * 30 for n in range(1000)}
    files["0/0.py"] += MARKED
    write(files, folder)
    for copy in range(1, count // 1000):
        shutil.copytree(folder / "0", folder / str(copy), copy_function=os.link)


def large_file(folder, megabytes, end="\n"):
    """A marker ends each megabyte."""
    write({"large.js": (CLEAN * (MB // len(CLEAN)) + MARKED).replace("\n", end) * megabytes}, folder)


def findings(folder, count, each=1000):
    write({f"{n}.py": MARKED * min(each, count) for n in range(max(1, count // each))}, folder)


def words(count):
    return ["".join(letters) for letters in islice(product(ascii_lowercase, repeat=5), count)]


def specials(count):
    """As in Gemma 3, one token in forty is special."""
    return [*TOKENS, *(f"<unused{n}>" for n in range(count // 40))]


def tokenizer(folder, count):
    document = tokenizer_json(specials(count), special=True, gap=count)
    vocabulary = document["model"]["vocab"]
    vocabulary |= {word: id for id, word in enumerate(words(count), len(vocabulary))}
    write({"tokenizer.json": document, "chat_template.jinja": TEMPLATE}, folder)


def gguf(folder, count):
    special = specials(count)
    write_gguf(folder / "model.gguf", [*words(count), *special], [1] * count + [3] * len(special), TEMPLATE)


def markers(folder, count):
    profile = profile_of(high=["</think>", *(f"<{word}>" for word in words(count))])
    write({"profile": profile_document(profile), "a.py": MARKED}, folder)


def long_sum(count, marked_every=1):
    strings = (f'"part {n} </think>"' if n % marked_every == 0 else f'"part {n}"' for n in range(count))
    return "text = " + " +\n  ".join(strings) + ";\n"


def nested(count):
    return "tree = " + "".join(f'["level {n} </think>",\n' for n in range(count)) + "]" * count + ";\n"


def chain(count):
    return "text" + "".join(f'.replace("{n}</think>", "")' for n in range(count)) + ";\n"


def to_fix(source, folder, count):
    write({"a.js": source(count)}, folder)


def to_verify(source, folder, count):
    """Every marker of the commit is dropped in the working tree."""
    to_fix(source, folder, count)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", *arguments]
        subprocess.run(git, cwd=folder, check=True, capture_output=True)
    write({"a.js": source(count).replace("</think>", "")}, folder)


def scan(format="json"):
    return ["scan", "-m", "qwen3", "--format", format]


@dataclass(frozen=True)
class Job:
    title: str
    input_name: str
    build: Callable  # writes an input of some size into a folder
    usual_size: int
    arguments: list[str]
    expected: int | None  # how many findings, markers or fixes the output must list at the usual size
    by_processor: bool = False  # it works on one file, so processor time is its time on an idle machine


AUDIT = ["audit", ".", "--format", "json"]
FIX = ["fix", "a.js", "-m", "qwen3", "--diff"]
VERIFY = ["verify", "-m", "qwen3", "--format", "json"]
SHAPES = [
    ("a sum of {:,} strings", "sum", long_sum, 2000),
    ("a sum of {:,} strings, 1 in 2,000 marked", "sparse-sum", partial(long_sum, marked_every=2000), 1),
    ("arrays nested {:,} deep", "nested", nested, 2000),
    ("a chain of {:,} calls on one line", "chain", chain, 2000),
    ("one line that joins {:,} strings", "line", lambda count: long_sum(count).replace("+\n ", "+"), 2000),
]
JOBS = [
    Job("{:,} files", "files", many_files, 80_000, scan(), 80),
    Job("A file of {} MB", "file", large_file, 50, scan(), 50),
    Job("A line of {} MB", "line", partial(large_file, end=" "), 5, scan(), 5),
    Job("{:,} findings in one file", "dense", partial(findings, each=MB), 100_000, scan(), 100_000),
    Job("{:,} findings, json", "findings", findings, 100_000, scan(), 100_000),
    *(
        Job(f"{{:,}} findings, {format}", "findings", findings, 100_000, scan(format), None)
        for format in ("text", "sarif", "html", "csv")
    ),
    Job("A profile of {:,} markers", "markers", markers, 10_000, ["scan", "a.py", "-m", "profile"], None),
    Job("{:,} tokens, tokenizer.json", "tokenizer", tokenizer, 260_000, AUDIT, 6500),
    Job("{:,} tokens, GGUF", "gguf", gguf, 260_000, AUDIT, 6500),
    *(
        Job(f"{command[0]} on {title}", f"{command[0]}-{name}", partial(build, source), 2000, command, markers, True)
        for command, build in ((FIX, to_fix), (VERIFY, to_verify))
        for title, name, source, markers in SHAPES
    ),
]


def built(folder, build, size):
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        draft.mkdir(parents=True, exist_ok=True)
        build(draft, size)
        draft.rename(folder)
    return folder


def listed(output):
    if output.startswith((b"diff", b"---")):
        return output.count(rb"\x3c/think>")
    document = json.loads(output)
    if "damage" in document:
        return len(document["damage"])
    if "markers" in document:
        return sum("unused" in marker["text"] for marker in document["markers"])
    return sum(len(file["findings"]) for file in document["files"])


def best_run(job, home, times):
    """The fastest of three runs, on an input of some times the usual size."""
    size = job.usual_size * times
    folder = built(Path(home, f"{job.input_name}-{size}"), job.build, size)
    runs = [run([VOCABAUDIT, *job.arguments], folder) for _ in range(3)]
    if job.by_processor:
        runs = [one._replace(seconds=one.processor_seconds) for one in runs]
    best = min(runs, key=lambda one: one.seconds)
    if job.expected is not None:
        assert listed(best.output) == job.expected * times, (job.title, listed(best.output))
    return best


def main(home, word=""):
    print("| Job | Time | Against a tenth of it | Peak memory | Against a tenth |\n|---|---|---|---|---|")
    worst = 0
    for job in JOBS:
        if word not in job.title:
            continue
        small, large = best_run(job, home, 1), best_run(job, home, 10)
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        worst = max(worst, time, memory)
        title = job.title.format(job.usual_size * 10)
        print(
            f"| {title} | {large.seconds:.1f} s | {time:.1f} | {large.megabytes:,.0f} MB | {memory:.1f} |", flush=True
        )
    return 0 if worst <= MOST_GROWTH else "Something grew faster than the job."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
