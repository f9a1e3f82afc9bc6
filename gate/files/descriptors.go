package files

import (
	"os"
	"strconv"
	"syscall"
)

// KeepFromChildren makes sure that no command inherits a descriptor that is open now, be it a library's or one that this process was started with.
func KeepFromChildren() {
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
