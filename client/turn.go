package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/plain"
)

// A Turn is one that has been submitted.
type Turn struct {
	Folder
	agent Folder
	N     int
}

// Turn returns an agent's turn n.
func (f Folder) Turn(n int) Turn { return Turn{f.In("turns", strconv.Itoa(n)), f, n} }

// Submit starts a turn of an agent.
func (f Folder) Submit(prompt string) (Turn, error) {
	if strings.TrimSpace(prompt) == "" {
		return Turn{}, errors.New("the prompt is empty")
	}
	file, err := os.OpenFile(f.Path("submit"), os.O_RDWR, 0)
	if err != nil {
		return Turn{}, f.explain(err)
	}
	defer file.Close()
	if _, err := file.WriteString(prompt + "\n"); err != nil {
		return Turn{}, f.explain(err)
	}
	var n int
	_, err = fmt.Fscan(io.LimitReader(file, 32), &n)
	return f.Turn(n), f.explain(err)
}

// cancelWith cancels the turn if ctx ends before stop is called.
func (t Turn) cancelWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = t.agent.Control("cancel", t.N) })
}

// copyAnswer waits for the turn's end, and returns its status and any warning. With one that has failed it returns the reason too.
func (t Turn) copyAnswer(to func(io.Reader) error) (status, warning string, err error) {
	output, err := os.Open(t.Path("output"))
	if err == nil {
		err = to(output)
		_ = output.Close()
	}
	values, gone := t.Values("status")
	if err != nil && gone != nil {
		return "", "", fmt.Errorf("the agent was removed, or the mount has gone; "+
			"in that case the turn goes on at the next mount, as %s", t.Folder)
	} else if values["reason"] != "" {
		err = errors.New(plain.Line(values["reason"]))
	}
	return values[""], plain.Line(values["warning"]), err
}

// Join returns a prompt of some words and then all of an input, as far as an agent could take it.
func Join(words string, input io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(input, adblob.MaxPromptBytes+1))
	if len(text) > adblob.MaxPromptBytes {
		return "", fmt.Errorf("the input is over %d MiB, the most that a prompt can be", adblob.MaxPromptBytes>>20)
	}
	more := strings.TrimSuffix(strings.ReplaceAll(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n", "\n"), "\n")
	if words == "" || more == "" {
		return words + more, err
	}
	return words + "\n\n" + more, err
}
