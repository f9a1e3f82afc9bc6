#!/usr/bin/env bash
# Installs the system packages that are missing for each purpose given: run, build, test or lint.
set -euo pipefail
PATH=$PATH:/sbin:/usr/sbin

missing=()
want() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }
library() { grep -q "$1" <(ldconfig -p); }

for purpose; do
	case $purpose in
	run)
		want fuse3 command -v fusermount3
		want libffi8 library libffi.so.8
		want libgomp1 library libgomp.so.1
		;;
	build) # the engine from source, and a model from safetensors
		for program in cmake g++ git npm; do want $program command -v $program; done
		want python3-venv python3 -c 'import ensurepip'
		;;
	test)
		want busybox command -v busybox
		want nodejs command -v node
		;;
	lint) want shellcheck command -v shellcheck ;;
	esac
done

((${#missing[@]})) || exit 0
if ! command -v apt-get >/dev/null; then
	echo "install your system's packages for: ${missing[*]}" >&2
	exit 1
fi
as_root=()
((EUID == 0)) || as_root=(sudo)
echo "installing ${missing[*]}" >&2
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
