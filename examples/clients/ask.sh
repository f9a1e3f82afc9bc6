#!/bin/sh
# Usage: ask.sh AGENT_FOLDER PROMPT
# One descriptor carries the prompt and its answer, so clients that share the agent each get their own.
set -e
exec 3<>"$1/prompt"
printf '%s\n' "$2" >&3
cat <&3 || { cat "$1/error" >&2 && exit 1; }
