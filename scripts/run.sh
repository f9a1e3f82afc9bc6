#!/usr/bin/env bash
# Gets what is missing, mounts on a temporary folder, and asks one question. Usage: run.sh [MODEL]
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/bin:$PATH

# Compilers and Python are needed only where the official release or a GGUF file can't be had.
with_tools() { "$@" || { scripts/packages.sh build && "$@"; }; }

scripts/packages.sh run
with_tools dshfs setup >/dev/null
model=$(with_tools dshfs pull "${1:-}")

scratch=$(mktemp -d)
cp examples/assistant.yaml "$scratch"
cd "$scratch"
trap 'fusermount3 -u dsh 2>/dev/null || true; flock state rm -r "$scratch"' EXIT
show() { echo "\$ $1" && eval "$1"; }

show 'dshfs adgen --input assistant.yaml --output assistant.adb'
show "dshfs mount dsh --state state --model ${model@Q}"
show 'cat assistant.adb > dsh/load'
show "echo 'What is the capital of France?' > dsh/agents/assistant/prompt"
show 'cat dsh/agents/assistant/output'
