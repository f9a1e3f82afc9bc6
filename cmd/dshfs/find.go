package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dshfs/dshfs/gate/files"
)

// findMount returns the one mount of dshfs that this user can enter.
func findMount() (string, error) {
	mounts, err := files.Mounts()
	if err != nil {
		return "", err
	}
	var found []string
	for _, dir := range mounts {
		if _, err := os.Stat(filepath.Join(dir, "audit")); err == nil {
			found = append(found, dir)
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
