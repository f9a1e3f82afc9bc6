#!/usr/bin/env bash
# Installs dshfs and its mount helper, or undoes just what that changed. Usage: install.sh PREFIX [undo]
set -euo pipefail
root=${DESTDIR:-}
program=$1/bin/dshfs helper=$root/sbin/mount.dshfs types=$root/etc/filesystems
journal=$root$1/bin/.dshfs-installed

changed() {
	echo "$2"
	grep -qsxF "$1" "$journal" || echo "$1" >>"$journal"
}

install_all() {
	install -D -m 755 "$(dirname "$0")/../bin/dshfs" "$root$program"
	changed program "installed $root$program"
	if [[ ! -w $root/sbin ]]; then
		echo "only root can set up 'mount dshfs /dsh'; use 'dshfs mount DIR' on a folder of your own"
		return
	fi
	ln -sf "$program" "$helper"
	changed helper "linked $helper to it"
	if [[ ! -e $types ]]; then
		printf 'dshfs\n*\n' >"$types" # the star has mount go on to the kernel's types, as without this file
		changed types "created $types, so that mount needs no -t"
	elif ! grep -qx dshfs "$types"; then
		printf 'dshfs\n%s\n' "$(cat "$types")" >"$types" # first, since mount reads no further than a star
		changed line "added dshfs to $types, so that mount needs no -t"
	fi
	if [[ ! -e $root/dsh ]]; then
		mkdir "$root/dsh"
		changed folder "created $root/dsh"
	fi
}

undo_all() {
	[[ -e $journal ]] || { echo "dshfs is not installed in $1" && return; }
	if mountpoint -q "$root/dsh"; then
		echo "umount $root/dsh first" >&2
		exit 1
	fi
	while read -r change; do
		case $change in
		program) rm -fv "$root$program" ;;
		helper) rm -fv "$helper" ;;
		folder) rmdir -v --ignore-fail-on-non-empty "$root/dsh" ;;
		types | line)
			sed -i '/^dshfs$/d' "$types" && echo "removed dshfs from $types"
			if [[ $change == types && $(cat "$types") == '*' ]]; then rm -v "$types"; fi
			;;
		esac
	done <"$journal"
	rm "$journal"
	echo "agents (~/.local/state/dshfs), the engine and models (~/.cache/dshfs) are kept"
}

if [[ ${2:-} == undo ]]; then undo_all "$1"; else install_all; fi
