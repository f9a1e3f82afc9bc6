package files

import (
	"strings"

	"github.com/prometheus/procfs"
)

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// Mounts returns where any dshfs is mounted or attached now.
func Mounts() (dirs []string, err error) {
	mounts, err := procfs.GetMounts()
	for _, m := range mounts {
		if m.FSType == "fuse.dshfs" {
			dirs = append(dirs, mountEscapes.Replace(m.MountPoint))
		}
	}
	return dirs, err
}
