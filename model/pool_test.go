package model

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/sched"
)

// emptyEngine counts those of its kind that are loaded.
type emptyEngine struct {
	Engine
	loaded *atomic.Int64
}

func (emptyEngine) Info() engine.Info {
	return engine.Info{Vocabulary: engine.Vocabulary{BOS: -1, EOS: -1}}
}

func (e emptyEngine) Close() error {
	e.loaded.Add(-1)
	return nil
}

func TestModelsLoadOnUseAndUnloadWhenIdleOrInTheWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loaded, loads atomic.Int64
		source := func(idle time.Duration) *Source {
			return &Source{Idle: idle, Load: func(_ context.Context, makeRoom func() bool) (Model, error) {
				if loaded.Load() == 2 && !makeRoom() {
					return nil, errors.New("there is room for two")
				}
				time.Sleep(time.Second)
				loaded.Add(1)
				loads.Add(1)
				return NewLocal(emptyEngine{loaded: &loaded}, "", NewDevice(), sched.Swap{}, chat.Options{})
			}}
		}
		p := NewPool(map[string]*Source{"a": source(0), "b": source(time.Minute), "c": source(time.Minute)})
		use := func(name string, wantErr bool) func() {
			_, release, err := p.Use(t.Context(), name)
			if (err != nil) != wantErr {
				t.Errorf("%s: %v", name, err)
			}
			return release
		}
		want := func(names ...string) {
			t.Helper()
			synctest.Wait()
			models := p.Loaded()
			for _, name := range names {
				delete(models, name)
			}
			if len(models) > 0 || int(loaded.Load()) != len(names) {
				t.Errorf("%d are loaded, want %q", loaded.Load(), names)
			}
		}

		var together sync.WaitGroup
		for range 5 {
			together.Go(func() { use("a", false)() })
		}
		if together.Wait(); loads.Load() != 1 {
			t.Errorf("it was loaded %d times", loads.Load())
		}
		releaseB, releaseC := use("b", false), use("c", false)
		want("b", "c")
		use("a", true)()
		time.Sleep(time.Hour)
		want("b", "c")
		releaseB()
		use("a", false)()
		want("a", "c")
		releaseC()
		time.Sleep(time.Hour)
		want("a")
		if err := p.Close(); err != nil || loaded.Load() != 0 {
			t.Error("a model is still loaded", err)
		}
	})
}
