package files

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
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

// AwaitUnmount reports whether a dshfs that is mounted on one of some paths went before ctx ended.
func AwaitUnmount(ctx context.Context, paths []string) bool {
	table, err := unix.Open("/proc/self/mountinfo", os.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(table)
	count := func() int {
		mounts, _ := Mounts()
		return len(slices.DeleteFunc(mounts, func(dir string) bool { return !slices.Contains(paths, dir) }))
	}
	const lookAtContextMS = 5000
	for before := count(); ctx.Err() == nil; {
		if changed, _ := unix.Poll([]unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}}, lookAtContextMS); changed > 0 && count() < before {
			return true
		}
	}
	return false
}
