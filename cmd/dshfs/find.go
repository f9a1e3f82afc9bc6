package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
)

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// findMount returns the one mount of dshfs that this user can enter.
func findMount() (string, error) {
	mounts, err := procfs.GetMounts()
	if err != nil {
		return "", err
	}
	var found []string
	for _, m := range mounts {
		if dir := mountEscapes.Replace(m.MountPoint); m.FSType == "fuse.dshfs" {
			if _, err := os.Stat(filepath.Join(dir, "audit")); err == nil {
				found = append(found, dir)
			}
		}
	}
	switch len(found) {
	case 0:
		return "", errors.New("no dshfs is mounted for you; run dshfs mount DIR, or name a folder")
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("there are several mounts (%s); name one, or set DSHFS_DIR", strings.Join(found, ", "))
}
