package sandbox

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// absent are the system calls that a command finds missing: those that hold memory
// which nothing can count, and those that few programs need and many attacks on the kernel do.
var absent = []uint32{
	unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET, unix.SYS_SHMGET, unix.SYS_MSGGET,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_IO_URING_SETUP, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
}

func (l *layout) filter() error {
	const numberAt, architectureAt, firstOfX32 = 0, 4, 1 << 30
	own := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	refuse := bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: architectureAt, Size: 4}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: own, SkipTrue: 1}, refuse,
		bpf.LoadAbsolute{Off: numberAt, Size: 4}, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstOfX32, SkipTrue: 1}, refuse,
	}
	for _, number := range absent {
		program = append(program, bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: number, SkipTrue: 1}, refuse)
	}
	code, _ := bpf.Assemble(append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}))
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	l.add("--seccomp", l.pass(theirs))
	return errors.Join(binary.Write(ours, binary.NativeEndian, code), ours.Close())
}
