package turn

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/plain"
)

// totals are what a turn's thinks add up to.
type totals struct {
	thinks                      int
	contextTokens, cachedTokens int  // of the last think
	complete                    bool // The model itself ended the last reply.
	repeats                     bool // It was ended for repeating itself.
	outputTokens                int
	engineTime                  time.Duration
	firstToken                  *time.Duration
}

// thought is the fact of one think's figures.
type thought struct {
	ContextTokens int            `json:"context_tokens"`
	CachedTokens  int            `json:"cached_tokens"`
	OutputTokens  int            `json:"output_tokens"`
	EngineTime    time.Duration  `json:"engine_ns"`
	FirstToken    *time.Duration `json:"first_token_ns,omitempty"` // since the turn began
	Complete      bool           `json:"complete"`
	Repeats       bool           `json:"repeats,omitempty"`
}

func thoughtOf(r model.Result, began time.Time) thought {
	f := thought{
		ContextTokens: r.ContextTokens,
		CachedTokens:  r.Reused,
		OutputTokens:  r.Written,
		EngineTime:    r.EngineTime,
		Complete:      r.Ended,
		Repeats:       r.Repeats,
	}
	if !r.FirstToken.IsZero() {
		f.FirstToken = new(r.FirstToken.Sub(began))
	}
	return f
}

func (thought) kind() string { return "thought" }

func (f thought) apply(k *knowledge) {
	k.thinks = len(k.steps) + 1
	k.contextTokens = f.ContextTokens
	k.cachedTokens = f.CachedTokens
	k.complete = f.Complete
	k.repeats = f.Repeats
	k.outputTokens += f.OutputTokens
	k.engineTime += f.EngineTime
	if k.firstToken == nil {
		k.firstToken = f.FirstToken
	}
}

// warning returns what its owner should know of a turn, even if that has not failed.
func (k *knowledge) warning() string {
	warnings := slices.Clip(k.troubles)
	if k.repeats {
		warnings = append(warnings, repeatedItself)
	}
	return strings.Join(warnings, "; ")
}

// figures returns the "key value" lines of an ended turn's status.
func (l *loop) figures() string {
	r := l.Record
	var text strings.Builder
	if warning := r.warning(); warning != "" {
		fmt.Fprintln(&text, "warning", plain.Line(warning))
	}
	fmt.Fprintln(&text, "context_tokens", r.contextTokens)
	fmt.Fprintln(&text, "cached_tokens", r.cachedTokens)
	fmt.Fprintln(&text, "output_tokens", r.outputTokens)
	fmt.Fprintln(&text, "steps", r.thinks)
	fmt.Fprintln(&text, "calls", r.calls)
	fmt.Fprintln(&text, "queued_ms", max(0, l.Usage.began.Sub(l.Created).Milliseconds()))
	if r.effects > 0 {
		fmt.Fprintln(&text, "effects", r.effects)
	}
	if r.firstToken != nil {
		fmt.Fprintln(&text, "first_token_ms", r.firstToken.Milliseconds())
	}
	fmt.Fprintln(&text, "engine_ms", r.engineTime.Milliseconds())
	fmt.Fprintln(&text, "running_ms", l.Usage.Elapsed().Milliseconds())
	return text.String()
}
