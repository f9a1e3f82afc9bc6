package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ownOptions are those of mount(8) and fstab that need nothing of dshfs.
var ownOptions = []string{"", "rw", "defaults", "auto", "noauto", "nofail", "_netdev", "nosuid", "nodev", "noexec", "suid", "dev", "exec", "relatime", "noatime"}

// fromMountHelper turns the arguments of mount.dshfs SRC DIR [-sfnv] [-o OPTIONS] into those of dshfs, or none for a dry run.
func fromMountHelper(args []string) ([]string, error) {
	if len(args) < 2 {
		return nil, errors.New("usage: mount -t dshfs [-o model=REF,state=DIR] dshfs DIR")
	}
	if args[0] != "dshfs" { // /etc/filesystems has mount(8) offer any source that it doesn't recognize
		return nil, fmt.Errorf("%q is not dshfs; name its type with mount -t", args[0])
	}
	command := []string{"mount", args[1]}
	for i := 2; i < len(args); i++ {
		switch {
		case args[i] == "-o" && i+1 < len(args):
			i++
			for option := range strings.SplitSeq(args[i], ",") {
				if !slices.Contains(ownOptions, option) && !strings.HasPrefix(option, "x-") {
					command = append(command, "--"+option)
				}
			}
		case args[i] == "-t":
			i++
		case strings.Contains(args[i], "f"):
			return nil, nil
		}
	}
	return command, nil
}
