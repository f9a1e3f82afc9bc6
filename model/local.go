package model

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/sched"
)

// Engine is a loaded model; see engine.Local.
type Engine interface {
	sched.Engine
	chat.Tokenizer
	Info() engine.Info
	PID() int
	Restarts() int64
	Close() error
}

// A Device lets the engines on it run one step at a time, in the order in which they ask.
type Device chan struct{}

// NewDevice returns one that is free.
func NewDevice() Device { return make(Device, 1) }

type onDevice struct {
	Engine
	device Device
}

func (e onDevice) Step(step engine.Step, patience time.Duration) (engine.Result, error) {
	e.device <- struct{}{}
	defer func() { <-e.device }()
	return e.Engine.Step(step, patience)
}

// Local is a model on this machine, with its scheduler.
type Local struct {
	*sched.Scheduler
	engine Engine
	file   string
	info   engine.Info
	swap   sched.Swap
	format *chat.Format
}

// NewLocal takes over an engine, which it closes even if it fails.
func NewLocal(e Engine, file string, device Device, swap sched.Swap, options chat.Options) (*Local, error) {
	format, err := chat.NewFormat(e.Info().Vocabulary, e, options)
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return &Local{sched.New(onDevice{e, device}, e.Info(), swap, sched.Tuning{}), e, file, e.Info(), swap, format}, nil
}

// Close ends the engine first, so that no step has to be waited for.
func (l *Local) Close() error {
	defer l.Scheduler.Close()
	return l.engine.Close()
}

// cells turns bytes of cache into tokens; 0 is no limit.
func (l *Local) cells(bytes int) int {
	if bytes == 0 {
		return 0
	}
	return max(1, (bytes-l.info.Capacity.StateBytes)/max(1, l.info.Capacity.CellBytes))
}

// Window implements Model.
func (l *Local) Window(cacheBytes int) int {
	return min(l.info.Capacity.Window, cmp.Or(l.cells(cacheBytes), l.info.Capacity.Window))
}

// Count implements Model.
func (l *Local) Count(c Context, texts ...string) (int, error) {
	return l.format.Count(c.encoded, texts)
}

// Prepare implements Model.
func (l *Local) Prepare(c chat.Conversation) (Context, error) {
	encoded, err := l.format.Encode(c)
	return Context{c, len(encoded.Tokens), encoded}, err
}

// ExampleCall implements Model.
func (l *Local) ExampleCall() string { return l.format.ExampleCall() }

// NewSeat implements Model.
func (l *Local) NewSeat(uid uint32) Seat { return &localSeat{l, l.NewClient(uid)} }

type localSeat struct {
	model  *Local
	client *sched.Client
}

func (s *localSeat) Configure(settings Settings) {
	pool := settings.CacheBytes
	if settings.Passing {
		pool = 1 // which no page fits
	}
	s.client.Configure(sched.Settings{
		Priority: settings.Priority, Quantum: settings.Quantum, Paused: settings.Paused,
		MaxCells: s.model.cells(settings.CacheBytes), PoolBytes: pool, Isolate: settings.Isolate,
	})
}

func (s *localSeat) AwaitPause() { s.client.AwaitPause() }
func (s *localSeat) Leave()      { s.client.Leave() }

func (s *localSeat) Holding() Holding {
	used, cells, shared := s.client.Holding()
	capacity := s.model.info.Capacity
	return Holding{used, cells*capacity.CellBytes + min(cells, 1)*capacity.StateBytes, cells, shared}
}

func (s *localSeat) Think(ctx context.Context, r Request) (Result, error) {
	format, result := s.model.format, Result{ContextTokens: r.Tokens}
	reply := format.NewReply(r.encoded, r.Demand)
	reply.Allowance = min(*cmp.Or(r.Sampling.ReasoningTokens, new(r.MaxTokens/2)), r.MaxTokens-r.MaxTokens/4)
	r.follow(reply)

	begun := reply.Begin()
	request := sched.Request{
		Tokens:   slices.Concat(r.encoded.Tokens, begun),
		MaxLen:   r.Tokens + r.MaxTokens - 1,
		Sampling: s.sampling(&r),
		Veto:     reply.Veto,
	}
	if s.model.info.Capacity.TipOnly {
		request.Marks = format.Branches(r.Conversation, r.encoded.Tokens, r.GoesOn)
	}
	var spent, err error
	unpaid := len(begun)
	request.Next = func(token engine.Token) []engine.Token {
		spent = result.spend(&r, 1+unpaid)
		if spent != nil {
			return nil
		}
		next := reply.Next(token)
		unpaid = max(0, len(next)-1)
		return next
	}
	if !reply.Ended && len(begun) < r.MaxTokens {
		var usage sched.Usage
		usage, err = s.client.Think(ctx, request)
		result.Reused = min(usage.Reused, r.Tokens)
		result.EngineTime = usage.EngineTime
	}

	result.Step = reply.Close()
	result.Ended = reply.Ended
	result.Repeats = reply.Repeats() && !reply.Ended
	if reply.ReasoningCut {
		result.ReasoningCutAt = reply.Allowance
	}
	return result, cmp.Or(err, spent)
}

func (s *localSeat) sampling(r *Request) engine.Sampling {
	asked, how := r.Sampling, s.model.info.Sampling
	how.Temperature = *cmp.Or(asked.Temperature, &how.Temperature)
	how.TopP = *cmp.Or(asked.TopP, &how.TopP)
	how.TopK = *cmp.Or(asked.TopK, &how.TopK)
	how.MinP = *cmp.Or(asked.MinP, &how.MinP)
	how.Penalties.Presence = asked.PresencePenalty
	how.Penalties.Frequency = asked.FrequencyPenalty
	how.Seed = uint64(*cmp.Or(asked.Seed, new(rand.Int())))
	how.IgnoreEnd = asked.IgnoreEOS
	return how
}

// Switching says how the present engine moves pages.
func (l *Local) Switching() engine.Switching { return l.engine.Info().Switching }

// Describe implements Model.
func (l *Local) Describe(line func(key string, values ...any)) {
	info, stats := l.info, l.Stats()
	line("model", info.Name)
	line("model_file", l.file)
	line("window_tokens", info.Capacity.Window)
	line("tool_format", l.format.CallFormat())
	line("engine", info.Build)
	line("device", info.Device)
	line("threads", info.Threads)
	line("kernels", info.Kernels)
	line("switching", l.Switching().Path)
	line("engine_pid", l.engine.PID())
	line("engine_restarts", l.engine.Restarts())
	line("cache_tokens", stats.Cells, info.Capacity.Cells)
	line("cache_sequences", stats.Sequences, info.Capacity.Sequences)
	line("isolated_contexts", stats.Contexts)
	line("isolated_tokens", stats.ContextCells, info.Capacity.Cells)
	line("swap_gpu_mb", stats.PoolBytes>>20, l.Switching().PoolBytes>>20)
	line("swap_ram_mb", stats.RAMBytes>>20, l.swap.RAM>>20)
	line("swap_disk_mb", stats.DiskBytes>>20, l.swap.Disk>>20)
	line("steps", stats.Steps)
	line("steps_aborted", stats.Aborted)
	line("tokens_computed", stats.Computed)
	line("tokens_reused", stats.Reused)
	line("tokens_guessed", stats.Guessed)
	line("tokens_guessed_right", stats.GuessedRight)
	line("tokens_vetoed", stats.Vetoed)
	line("tokens_paged_out", stats.PagedOut)
	line("tokens_paged_in", stats.PagedIn)
	line("engine_ms", stats.EngineTime.Milliseconds())
	line("paging_ms", stats.PagingTime.Milliseconds())
}
