// Package model is what agents think on: a conversation goes in and a reply comes
// out, alike from the local engine (local.go) and from a server (remote.go).
package model

import (
	"context"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/sched"
)

// Model is a model that is ready to think.
type Model interface {
	NewSeat(uid uint32) Seat
	// Window returns the tokens of the longest context, within so many bytes of cache unless that is 0.
	Window(cacheBytes int) int
	Prepare(chat.Conversation) (Context, error)
	// Count returns the tokens that some of a context's texts take.
	Count(c Context, texts ...string) (int, error)

	Tune(sched.Tuning)
	// Describe gives the lines of the status file.
	Describe(line func(key string, values ...any))
	Close() error

	// ExampleCall shows the form in which the model has to write calls, or is "" if a server sees to that.
	ExampleCall() string
}

// A Seat is an agent's place at a model: the unit that policies are fair to.
type Seat interface {
	// Configure doesn't wait for the engine. AwaitPause does, and returns when a paused seat gets no more tokens.
	Configure(Settings)
	AwaitPause()
	// Leave frees what the seat has in the cache.
	Leave()
	Holding() Holding
	// Think returns what it has of the result, even with an error.
	Think(context.Context, Request) (Result, error)
}

// A Holding is the time that a seat has had, and what it has in the cache.
type Holding struct {
	Time                  time.Duration
	Bytes, Tokens, Shared int // the last are tokens that another sequence has too
}

// Settings are a seat's own.
type Settings struct {
	Priority   int
	Quantum    time.Duration
	Paused     bool
	CacheBytes int // 0 for no limit
	Isolate    bool
	Passing    bool // it is for one job beside its agent's own seat, so it gets no pool on a GPU
}

// A Context is a conversation that has been measured.
type Context struct {
	chat.Conversation
	Tokens int

	encoded chat.Context
}

// A Request is one think. Its functions must be quick, and must not call the seat.
type Request struct {
	Context
	chat.Demand
	MaxTokens int
	Sampling  adblob.Sampling
	GoesOn    bool // a later context will begin with this one

	Reasoning, Text func(string)
	Spend           func(tokens int) error // whose error ends the think
}

// follow has a reply pass its text on, and end where the request says.
func (r *Request) follow(reply *chat.Reply) {
	reply.Reasoning = r.Reasoning
	reply.Answer = r.Text
	reply.Stops = r.Sampling.Stop
	reply.MayRepeat = r.Sampling.IgnoreEOS || r.Unconstrained
}

// A Result is how a think went.
type Result struct {
	chat.Step
	Ended      bool     // by the model, and not for want of room
	Repeats    bool     // It was ended since it only repeated itself.
	Unreadable bool     // The server could not read the model's call.
	Adapted    []string // the changes to the request that the server has just asked for

	ContextTokens, Reused, Written int
	ReasoningCutAt                 int // tokens, if its allowance ran out
	FirstToken                     time.Time
	EngineTime                     time.Duration
}

func (r *Result) spend(request *Request, tokens int) error {
	if r.FirstToken.IsZero() {
		r.FirstToken = time.Now()
	}
	err := request.Spend(tokens)
	if err == nil {
		r.Written += tokens
	}
	return err
}
