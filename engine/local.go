package engine

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

// Local is a model on this machine. A child that dies is replaced at the next call.
type Local struct {
	info     atomic.Pointer[Info]
	stepped  *process // which holds the caller's sequences; only Step uses it
	child    atomic.Pointer[process]
	restarts atomic.Int64

	tokenizing sync.Mutex // one at a time, so that none is late for waiting on others

	mu     sync.Mutex // held to replace child
	config Config
	closed bool
}

// Start loads a model in a new child.
func Start(config Config) (*Local, error) {
	child, info, err := load(&config)
	if err != nil {
		return nil, err
	}
	config.Cells = info.Capacity.Cells
	l := &Local{config: config, stepped: child}
	l.info.Store(&info)
	l.child.Store(child)
	return l, nil
}

// Probe reports whether the libraries in a folder load on this machine.
func Probe(library string) error {
	child, err := spawn(nil)
	if err != nil {
		return err
	}
	defer child.kill()
	return child.call("Probe", library, new(bool))
}

// load starts over without streams if they fail their self-test, since CUDA's errors stick. It notes that in config.
func load(config *Config) (child *process, info Info, err error) {
	if err := checkGGUF(config.Model); err != nil {
		return nil, info, err
	}
	if child, err = spawn(config.Devices); err != nil {
		return nil, info, fmt.Errorf("starting the engine: %w", err)
	}
	if err := child.call("Load", config, &info); err != nil {
		child.kill()
		return nil, info, fmt.Errorf("loading %s: %s", config.Model, err.Error()) // never ErrLost: a retry won't help
	}
	if !info.Switching.Streams {
		return child, info, nil
	}
	if err := child.callWithin(5*time.Minute, "SelfTest", true, new(bool)); err != nil {
		child.kill()
		config.NoStreams = "the self-test failed: " + err.Error()
		slog.Warn("loading the model again, without CUDA streams", "cause", config.NoStreams)
		return load(config)
	}
	return child, info, nil
}

func checkGGUF(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("can't read the model: %w; name a GGUF file, or hf:OWNER/REPO to download one", err)
	}
	defer file.Close()
	var magic [4]byte
	if _, err := io.ReadFull(file, magic[:]); err != nil || string(magic[:]) != "GGUF" {
		return fmt.Errorf("%s is not a GGUF file; name one, or hf:OWNER/REPO to download a model and convert it", path)
	}
	return nil
}

// Info describes the model. All but Costs and Switching hold for every child.
func (l *Local) Info() Info { return *l.info.Load() }

// PID is the present child's process id.
func (l *Local) PID() int { return l.child.Load().cmd.Process.Pid }

// Restarts counts the children that were replaced.
func (l *Local) Restarts() int64 { return l.restarts.Load() }

func (l *Local) living() (*process, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.child.Load()
	if old.alive() {
		return old, nil
	}
	if l.closed {
		return nil, errors.New("the engine is closed")
	}
	slog.Error("restarting the engine", "cause", old.cause)
	if isCUDAError(old.cause) && l.config.NoStreams == "" { // whoever caused it, streams and pools won't again
		l.config.NoStreams = old.cause.Error()
	}
	child, info, err := load(&l.config)
	if err != nil {
		return nil, err
	}
	if info.Capacity != l.Info().Capacity || !reflect.DeepEqual(info.Vocabulary, l.Info().Vocabulary) {
		child.kill()
		return nil, fmt.Errorf("%s is now another model than the one that was mounted; mount again to use it", l.config.Model)
	}
	l.child.Store(child)
	l.info.Store(&info)
	l.restarts.Add(1)
	return child, nil
}

// Step executes a step, and kills a child that takes longer than patience. After
// any error the cache is empty. Only one goroutine may call it.
func (l *Local) Step(step Step, patience time.Duration) (result Result, err error) {
	if l.stepped == nil {
		if l.stepped, err = l.living(); err != nil {
			return result, err
		}
	}
	err = l.callStepped(patience, "Step", step, &result)
	return result, err
}

// Repick follows a Step that succeeded, on the same goroutine, and fails as a Step does.
func (l *Local) Repick(repick Repick, patience time.Duration) (token Token, err error) {
	err = l.callStepped(patience, "Repick", repick, &token)
	return token, err
}

func (l *Local) callStepped(patience time.Duration, method string, argument, reply any) error {
	err := l.stepped.callWithin(patience, method, argument, reply)
	if err == nil {
		return nil
	}
	if !errors.Is(err, ErrLost) {
		err = fmt.Errorf("%w (%w)", ErrLost, err)
		l.stepped.refusal.Store(&err)
	}
	l.stepped.kill()
	l.stepped = nil
	return err
}

// Abort asks for a step's batch to be given up. It may finish all the same.
func (l *Local) Abort(step uint64) {
	go func() { _ = l.child.Load().call("Abort", step, new(bool)) }()
}

// Tokenize turns each text into tokens. It reads markup as markup: see engine/chat.
func (l *Local) Tokenize(texts []string) (tokens [][]Token, err error) {
	l.tokenizing.Lock()
	defer l.tokenizing.Unlock()
	patience := 10 * time.Second
	for _, text := range texts {
		patience += time.Duration(len(text)) * 100 * time.Microsecond
	}
	for range 3 {
		var child *process
		if child, err = l.living(); err != nil {
			break
		}
		if err = child.callWithin(patience, "Tokenize", texts, &tokens); !errors.Is(err, ErrLost) {
			break
		}
	}
	return tokens, err
}

// Close ends the child and deletes its pages.
func (l *Local) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.child.Load().kill()
	return os.RemoveAll(l.config.SwapDir)
}
