package fuse

import (
	"context"
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/dshfs/dshfs/fault"
)

var errnos = map[fault.Kind]syscall.Errno{
	fault.Denied: syscall.EPERM, fault.Exhausted: syscall.ENOSPC, fault.Invalid: syscall.EINVAL,
	fault.TooLong: syscall.EMSGSIZE, fault.Busy: syscall.EBUSY, fault.TimedOut: syscall.ETIMEDOUT,
	fault.Cancelled: syscall.ECANCELED, fault.Killed: syscall.ESRCH, fault.NotYours: syscall.EACCES,
	fault.Exists: syscall.EEXIST, fault.NotFound: syscall.ENOENT, fault.NotReady: syscall.EAGAIN,
	fault.Failed: syscall.EIO,
}

func status(err error) fuse.Status {
	if errors.Is(err, context.Canceled) {
		return fuse.EINTR // a signal reached the reader, which cancels nothing
	}
	return fuse.Status(errnos[fault.KindOf(err)])
}
