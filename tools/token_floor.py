"""Measures how far real tokenizers stay above the proxy's floor on a text's tokens.

Usage: python tools/token_floor.py TOKENIZERS PATH...
It takes each */tokenizer.json under TOKENIZERS, and a piece of up to 300 text files under each PATH.
It needs `tokenizers` 0.23 on PYTHONPATH, which `make test-old-tokenizers` puts in .cache/tokenizers-0.23.
"""

import random
import sys
from pathlib import Path

from tokenizers import Tokenizer

from vocabaudit.proxy.prompt_size import SMALLEST_CONTEXT, token_floor

SUFFIXES = (".py", ".md", ".txt", ".json", ".js", ".h", ".html", ".csv", ".rst", ".po")


def samples(folder: Path) -> list[str]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES and path.is_file())
    chosen = random.Random(0).sample(paths, min(300, len(paths)))
    return [path.read_text(errors="replace")[:3000] for path in chosen]


def main() -> None:
    texts = [text for folder in sys.argv[2:] for text in samples(Path(folder))]
    texts = [text for text in texts if token_floor([text]) >= SMALLEST_CONTEXT]
    print(f"Tokens divided by the floor, in {len(texts)} texts")
    for path in sorted(Path(sys.argv[1]).glob("*/tokenizer.json")):
        tokenizer = Tokenizer.from_file(str(path))
        encodings = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
        ratios = sorted(len(encoding) / token_floor([text]) for encoding, text in zip(encodings, texts, strict=True))
        print(f"{path.parent.name:20} least {ratios[0]:.2f}  median {ratios[len(ratios) // 2]:.2f}")


if __name__ == "__main__":
    main()
