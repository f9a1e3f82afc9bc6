// Package think is the syscall sys_llm_think: one reply of a model, paid for and audited.
// It knows nothing of agents or turns, so any caller with an account can use it:
//
//	t := think.Begin(caller, fields)
//	err := t.PayForReading(m, request.Context, prompt)
//	result, err := t.Run(ctx, seat, request)
//	record := t.End(err, nil)
//
// What will bite: End stores nothing. The caller stores the record, together with gate.Caller.StoreUse.
package think

import (
	"context"
	"slices"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/model"
)

// A Think is one in progress.
type Think struct {
	caller *gate.Caller
	fields audit.Fields
	began  time.Time
	result model.Result
}

// Begin starts a think, whose record will begin with some fields.
func Begin(caller *gate.Caller, fields audit.Fields) *Think {
	return &Think{caller: caller, fields: fields, began: time.Now()}
}

// PayForReading charges the tokens of those texts of a context that the model has not read before.
func (t *Think) PayForReading(m model.Model, c model.Context, texts ...string) error {
	total, err := m.Count(c, texts...)
	if err != nil {
		return err
	}
	return t.caller.Account.Spend(total)
}

// Run has the model reply, and charges each token as it is written. It returns what it has of the result,
// even with an error. It may be called again after an error, as with a shorter context.
func (t *Think) Run(ctx context.Context, seat model.Seat, request model.Request) (model.Result, error) {
	if err := t.caller.Account.Check(); err != nil {
		return model.Result{}, err
	}
	request.Spend = func(tokens int) error {
		t.caller.Written.Add(int64(tokens))
		return t.caller.Account.Spend(tokens)
	}
	var err error
	t.result, err = seat.Think(ctx, request)
	return t.result, err
}

// End returns the record of a think that has ended with err, with any more fields.
func (t *Think) End(err error, more audit.Fields) audit.Record {
	r := t.result
	t.caller.Metrics.CountTokens(r.ContextTokens, r.Reused, r.Written)
	tokens := audit.Fields{}.Number("TOKENS_IN", int64(r.ContextTokens)).Number("TOKENS_OUT", int64(r.Written))
	return t.caller.Audit(adblob.Think, err, slices.Concat(t.fields, tokens, more), time.Since(t.began))
}
