package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// asNobody runs bubblewrap as the root of a user namespace who is nobody outside it. The other
// users are mapped too, so that one capability opens the granted paths as they are open to root.
func asNobody(args []string) *exec.Cmd {
	const nobody = 65534
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: nobody, Size: 1}, {ContainerID: 1, HostID: 1, Size: nobody - 1}, {ContainerID: nobody, HostID: 0, Size: 1}}
	program, err := exec.LookPath(args[0])
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"`, "sh", program}, args[1:])...)
	cmd.Err, cmd.SysProcAttr = cmp.Or(err, cmd.Err), &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true, Credential: &syscall.Credential{},
	}
	return cmd
}

// namespaceThread never ends, since bubblewrap dies with the thread that started it.
var namespaceThread = sync.OnceValue(func() chan func() {
	work := make(chan func())
	go func() {
		runtime.LockOSThread()
		for do := range work {
			do()
		}
	}()
	return work
})

// startWithout starts one of root's commands where some mounts are not. FUSE would keep nobody from even covering them.
func startWithout(mounts []string, cmd *exec.Cmd) error {
	if len(mounts) == 0 || os.Geteuid() != 0 {
		return cmd.Start()
	}
	started := make(chan error)
	namespaceThread() <- func() { started <- startInNewNamespace(mounts, cmd) }
	return <-started
}

func startInNewNamespace(without []string, cmd *exec.Cmd) (err error) {
	home, err := os.Open("/proc/thread-self/ns/mnt")
	if err != nil {
		return err
	}
	defer home.Close()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	defer unix.Setns(int(home.Fd()), unix.CLONE_NEWNS)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	for _, dir := range without {
		_ = unix.Unmount(dir, unix.MNT_DETACH) // one that stays is covered, or fails the command
	}
	return cmd.Start()
}
