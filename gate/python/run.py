"""Calls a tool once. It is told the arguments and nothing of what is expected, so it has nothing to fake."""

import json
import os
import socket
import traceback
from collections.abc import Callable
from typing import Any

channel = socket.socket(fileno=os.dup(0)).makefile("rw", encoding="utf-8")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def send(**message: Any) -> None:
    print(json.dumps(message, default=lambda other: sorted(other) if isinstance(other, set) else list(other), allow_nan=False), file=channel, flush=True)


def syscall(name: str, params: list[str]) -> Callable[..., str]:
    def call(*ordered: Any, **named: Any) -> str:
        send(syscall=name, arguments=dict(zip(params, ordered, strict=False), **named))
        reply = json.loads(channel.readline())
        if "error" in reply:
            raise OSError(reply["error"])
        return str(reply["result"])

    return call


def main() -> None:
    request = json.loads(channel.readline())
    scope: dict[str, Any] = {name: syscall(name, params) for name, params in request["syscalls"].items()}
    scope["__name__"] = "tool"
    try:
        exec(compile(request["source"], "source", "exec"), scope)  # noqa: S102
        send(value=scope[request["name"]](**request["arguments"]))
    except Exception as error:  # noqa: BLE001
        lines = [f"line {frame.lineno}: " for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "source"]
        send(error="".join(lines[-1:]) + f"{type(error).__name__}: {error}")


main()
os._exit(0)  # without waiting for threads that the tool has left
