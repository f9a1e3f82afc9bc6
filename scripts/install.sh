#!/usr/bin/env bash
# Installs dshfs from a built clone or an unpacked tarball, or removes it. Usage: install.sh PREFIX [undo|files]
set -euo pipefail
umask 022
prefix=$(realpath -ms "${1:-/usr/local}") to=${DESTDIR:-}$prefix
cd "$(dirname "$0")/.."

# layout calls a function with each file's source, place and mode.
layout() {
	"$1" bin/dshfs bin/dshfs 755
	"$1" packaging/system.sh share/dshfs/system.sh 755
	"$1" packaging/config.yaml share/dshfs/config.yaml 644
	"$1" packaging/dshfs.service lib/systemd/system/dshfs.service 644
	"$1" packaging/completion.bash share/bash-completion/completions/dshfs 644
	"$1" packaging/completion.fish share/fish/vendor_completions.d/dshfs.fish 644
	"$1" packaging/completion.zsh "share/zsh/$([[ $prefix == /usr ]] && echo vendor-completions || echo site-functions)/_dshfs" 644
	for file in bin/man/*/*; do "$1" "$file" "share/${file#bin/}" 644; done
	find README.md CHANGELOG.md docs examples -type f | while read -r file; do "$1" "$file" "share/doc/dshfs/$file" "$([[ -x $file ]] && echo 755 || echo 644)"; done
}

put() { install -D -m "$3" "$1" "$to/$2"; }
take() { rm -f "$to/$2"; }

if [[ ${2:-} == undo ]]; then
	packaging/system.sh undo "$prefix"
	layout take
	rm -rf "$to/share/doc/dshfs" "$to/share/dshfs"
	echo "removed dshfs from $to; agents (~/.local/state/dshfs), the engine and models (~/.cache/dshfs) are kept"
	exit
fi
layout put
sed -i "s|^ExecStart=/usr|ExecStart=$prefix|" "$to/lib/systemd/system/dshfs.service"
[[ ${2:-} != files ]] || exit 0
echo "installed $to/bin/dshfs, with its manual, completions and service"
if [[ -w ${DESTDIR:-}/sbin ]]; then
	packaging/system.sh add "$prefix"
else
	echo "only root can set up 'mount dshfs /dsh' and the service; use 'dshfs mount DIR' on a folder of your own"
fi
