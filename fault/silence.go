package fault

import (
	"context"
	"time"
)

// Silence ends a context with cause when its timer runs out. Reset that at each sign of life.
func Silence(parent context.Context, patience time.Duration, cause error) (context.Context, context.CancelCauseFunc, *time.Timer) {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(patience, func() { cancel(cause) })
	return ctx, func(err error) {
		timer.Stop()
		cancel(err)
	}, timer
}
