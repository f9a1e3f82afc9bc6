// Package fault is the vocabulary of failure: an error has a kind, and one
// sentence that names the cause and the remedy. Kinds become errnos only in the
// transports.
package fault

import (
	"errors"
	"fmt"
)

// Kind is a class of failure. Kinds are stored with turns, so their values are fixed.
type Kind string

// The kinds, by the errno that each becomes.
const (
	Denied    Kind = "EPERM"
	Exhausted Kind = "ENOSPC"
	Invalid   Kind = "EINVAL"
	TooLong   Kind = "EMSGSIZE"
	Busy      Kind = "EBUSY"
	TimedOut  Kind = "ETIMEDOUT"
	Cancelled Kind = "ECANCELED"
	Killed    Kind = "ESRCH"
	NotYours  Kind = "EACCES"
	Exists    Kind = "EEXIST"
	NotFound  Kind = "ENOENT"
	NotReady  Kind = "EAGAIN"
	Failed    Kind = "EIO"
)

// Error is a failure of a known kind.
type Error struct {
	Kind    Kind
	Message string
	Reason  string // for the audit, where the kind says too little

	mistake bool
}

func (e *Error) Error() string { return e.Message }

// New returns an Error with a formatted message.
func New(kind Kind, format string, args ...any) error {
	return Because("", kind, format, args...)
}

// Because returns an Error with a reason.
func Because(reason string, kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...), Reason: reason}
}

// OverLimit returns the Error of a call that is granted, but not at that size.
func OverLimit(format string, args ...any) error {
	return Because("OVER_LIMIT", Denied, format, args...)
}

// Mistake marks an Error as a model's own doing, from which there is something to learn.
func Mistake(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.mistake = true
	}
	return err
}

// IsMistake reports whether err was marked so.
func IsMistake(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.mistake
}

// IsOutage reports whether err is the failure of a service, which the same call might not meet again.
func IsOutage(err error) bool {
	kind := KindOf(err)
	return (kind == Failed || kind == TimedOut || kind == Busy) && !IsMistake(err)
}

// KindOf returns the kind of err: none for nil, and Failed for a foreign error.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Failed
}
