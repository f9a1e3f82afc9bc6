// Package fault is the vocabulary of failure: an error has a kind, and one
// sentence that names the cause and the remedy. Kinds become errnos only in the
// transports.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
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
}

func (e *Error) Error() string { return e.Message }

// New returns an Error with a formatted message.
func New(kind Kind, format string, args ...any) error {
	return Because("", kind, format, args...)
}

// Because returns an Error with a reason.
func Because(reason string, kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...), reason}
}

// OverLimit returns the Error of a call that is granted, but not at that size.
func OverLimit(format string, args ...any) error {
	return Because("OVER_LIMIT", Denied, format, args...)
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

// Line returns a message as one line that is safe to show, whatever text it quotes.
func Line(message string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, message)
}
