package client

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/dshfs/dshfs/plain"
)

// A result is what came of one file of a batch.
type result struct {
	File    string `json:"file"`
	Status  string `json:"status"`
	Turn    int    `json:"turn,omitempty"`
	Answer  any    `json:"answer,omitempty"`
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`

	Effects bool `json:"effects,omitempty"` // It failed after a call with effects had begun.

	skipped bool // An earlier run had done it.
}

func (r result) print() error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	_, err := os.Stdout.WriteString(plain.Visible(line.String()))
	return err
}

// A tally counts a batch's results.
type tally struct {
	failed, skipped int
	hadEffects      bool // Some that failed did.
}

func (t *tally) add(r result) {
	t.hadEffects = t.hadEffects || r.Effects
	switch {
	case r.Error != "":
		t.failed++
	case r.skipped:
		t.skipped++
	}
}

func (t *tally) advice() string {
	if t.hadEffects {
		return "run it again to retry those without effects. " +
			"For those with effects, check what their turns did, and then give --retry"
	}
	return "run it again to retry those"
}
