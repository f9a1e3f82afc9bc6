"""Opens files until the daemon refuses, and checks that closing them makes room again."""

import errno
import os
import resource
import sys
import time
from pathlib import Path


def until_refused(act, wanted, says):
    try:
        while True:
            act()
    except OSError as error:
        assert error.errno == wanted, error
    assert says in Path("dsh/error").read_text()


def close_all():
    for fd in held:
        try:
            os.close(fd)
        except OSError as error:
            assert error.errno in (errno.EBUSY, errno.EINVAL), error
    held.clear()
    time.sleep(0.5)  # the kernel tells of a close only afterwards


def fill():
    held.append(os.open("dsh/load", os.O_WRONLY))
    os.write(held[-1], b"\xff" * (4 << 20))


held = []
prompt = os.open("dsh/agents/c/prompt", os.O_WRONLY)
os.write(prompt, b"The start of a prompt")
until_refused(fill, errno.EBUSY, "512 MiB")
until_refused(lambda: os.write(prompt, b"x" * 4096), errno.EBUSY, "512 MiB")
held.append(prompt)
close_all()
assert Path("dsh/README").read_text()

if sys.argv[1] == "true" and resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 70_000:
    until_refused(lambda: held.append(os.open("dsh/agents/c/state", os.O_RDONLY)), errno.EMFILE, "65536 files open")
    close_all()
