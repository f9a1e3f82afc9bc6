#!/usr/bin/env bash
# Makes the changes outside PREFIX that mount(8) and the service need, or undoes just those. Usage: system.sh add|undo PREFIX
set -euo pipefail
PATH=$PATH:/sbin:/usr/sbin
root=${DESTDIR:-}
helper=$root/sbin/mount.dshfs types=$root/etc/filesystems journal=$root$2/share/dshfs/changed home=/var/lib/dshfs

changed() {
	echo "$2"
	grep -qsxF "$1" "$journal" || echo "$1" >>"$journal"
}

mounted() { grep -q " $root/dsh " /proc/mounts; }
on_systemd() { [[ -z $root && -d /run/systemd/system ]]; }

# Its configuration is where a user's would be, so that sudo -u dshfs dshfs COMMAND needs no flags.
add_user() {
	getent passwd dshfs >/dev/null || { useradd --system --user-group --home-dir $home --shell /usr/sbin/nologin dshfs && echo "made the user dshfs"; }
	[[ -e /etc/dshfs ]] || install -d -m 750 -g dshfs /etc/dshfs
	[[ -e /etc/dshfs/config.yaml ]] || install -m 640 -g dshfs "$1/share/dshfs/config.yaml" /etc/dshfs
	if [[ ! -e $home ]]; then
		mkdir -p $home/.config && ln -s /etc/dshfs $home/.config/dshfs && chmod 700 $home && chown -hR dshfs: $home
	fi
}

add() {
	ln -sf "$1/bin/dshfs" "$helper"
	changed helper "linked $helper to $1/bin/dshfs"
	if [[ ! -e $types ]]; then
		printf 'dshfs\n*\n' >"$types" # the star has mount go on to the kernel's types, as without this file
		changed types "created $types, so that mount needs no -t"
	elif ! grep -qx dshfs "$types"; then
		printf 'dshfs\n%s\n' "$(cat "$types")" >"$types" # first, since mount reads no further than a star
		changed line "added dshfs to $types, so that mount needs no -t"
	fi
	[[ -n $root ]] || add_user "$1"
	if [[ ! -e $root/dsh ]] && ! mounted; then
		mkdir "$root/dsh"
		[[ -n $root ]] || chown dshfs: /dsh
		changed folder "created $root/dsh; to serve it from now on: systemctl enable --now dshfs"
	elif [[ -z $root ]] && ! mounted && [[ $(stat -c %U /dsh) != dshfs ]]; then
		echo "the service can mount on /dsh only after: chown dshfs: /dsh"
	fi
	if on_systemd; then systemctl daemon-reload; fi
}

undo() {
	[[ -e $journal ]] || return 0
	if on_systemd; then systemctl disable --now dshfs || true; fi
	if mounted; then
		echo "umount $root/dsh first" >&2
		exit 1
	fi
	while read -r change; do
		case $change in
		helper) rm -fv "$helper" ;;
		folder) [[ ! -d $root/dsh ]] || rmdir -v --ignore-fail-on-non-empty "$root/dsh" ;;
		types | line)
			sed -i '/^dshfs$/d' "$types" && echo "removed dshfs from $types"
			if [[ $change == types && $(cat "$types") == '*' ]]; then rm -v "$types"; fi
			;;
		esac
	done <"$journal"
	rm "$journal"
	echo "the user dshfs, its agents in $home, and /etc/dshfs are kept"
}

"$1" "$2"
