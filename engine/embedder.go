package engine

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Embedder turns texts into vectors, in a child of its own. One that dies is replaced at the next call.
type Embedder struct {
	config Config

	mu    sync.Mutex
	child *process
}

// NewEmbedder starts nothing yet. Of the config it uses Library and Model.
func NewEmbedder(config Config) *Embedder { return &Embedder{config: config} }

// Embed returns a vector for each text.
func (e *Embedder) Embed(_ context.Context, texts []string) (vectors [][]float32, err error) {
	const patience = time.Minute
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.child == nil || !e.child.alive() {
		if e.child, err = spawn([]string{}); err != nil { // with no GPU
			return nil, err
		}
		if err := e.child.callWithin(patience, "LoadEmbedder", e.config, new(bool)); err != nil {
			e.child.kill()
			return nil, fmt.Errorf("loading %s: %w", e.config.Model, err)
		}
	}
	err = e.child.callWithin(patience, "Embed", texts, &vectors)
	return vectors, err
}

// Close ends the child.
func (e *Embedder) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.child != nil {
		e.child.kill()
	}
	return nil
}
