#!/usr/bin/env python3
"""Usage: ask.py AGENT_FOLDER PROMPT...  Asks all the prompts at once, and prints the answers in order."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def ask(agent: Path, prompt: str) -> str:
    with open(agent / "prompt", "r+", encoding="utf-8") as file:
        file.write(prompt)
        file.flush()
        return file.read()


if __name__ == "__main__":
    agent = Path(sys.argv[1])
    try:
        with ThreadPoolExecutor(32) as pool:
            for answer in pool.map(lambda prompt: ask(agent, prompt), sys.argv[2:]):
                print(answer, end="")
    except OSError as error:
        sys.exit(f"{error.strerror}: {(agent / 'error').read_text().strip()}")
