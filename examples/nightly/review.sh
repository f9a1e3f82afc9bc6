#!/usr/bin/env bash
# Reviews a folder's files into a line of JSON each. Only those that have changed since the last run take the model's time.
# Usage: review.sh FOLDER PATTERN >review.jsonl, or in a crontab:
#   0 3 * * * DSHFS_DIR=/dsh /path/to/review.sh /srv/repo '*.go' >/srv/review-$(date +\%F).jsonl
set -euo pipefail
export DSHFS_DIR=${DSHFS_DIR:-/dsh} PATH=$PATH:/usr/local/bin # which cron leaves out
cat "$(dirname "$0")/nightly.yaml" >"$DSHFS_DIR/load"
cd "$1"
find . -name .git -prune -o -type f -name "$2" -size +0 -print0 | sort -z | dshfs ask nightly 'Review {file}:' --each -
