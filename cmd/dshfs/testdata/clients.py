"""Clients for what a shell can't do. Usage: clients.py FUNCTION AGENT_DIR."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def nonblocking(agent):
    descriptor = os.open(agent / "output", os.O_RDONLY | os.O_NONBLOCK)
    try:
        os.read(descriptor, 100)
    except BlockingIOError:
        return
    raise AssertionError("an unready read did not give EAGAIN")


def concurrent(agent):
    def ask(prompt):
        with open(agent / "prompt", "r+b") as file:
            file.write(prompt)
            file.flush()
            return file.read()

    prompts = [b"question %d\n" % n for n in range(100)]
    with ThreadPoolExecutor(25) as pool:
        got = dict(zip(prompts, pool.map(ask, prompts), strict=True))
    turns = (agent / "turns").iterdir()
    assert got == {(t / "prompt").read_bytes(): (t / "output").read_bytes() for t in turns}

    with open(agent / "prompt", "wb", buffering=0) as file:
        file.write(b"synced")
        os.fsync(file)
        assert (agent / "turns/101/prompt").read_text() == "synced\n"


globals()[sys.argv[1]](Path(sys.argv[2]))
