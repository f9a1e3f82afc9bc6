package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/adblob"
)

// A Batch puts one prompt to an agent for each of many files.
type Batch struct {
	Tree, Agent Folder
	Words       string // go before each file's text, with {file} as its name
	Jobs        int
	Ledgers     string // the folder in which batches note their turns
	Again       bool   // for the files that are done too
	Retry       bool   // for those that failed after a call with effects too

	ledger     *ledger // of the agent as it is now
	history    *ledger // of the agent, however it has changed
	done       map[int]doneTurn
	unnoted    func() map[string]int
	structured bool
	submitting sync.Mutex // so that the agent's error file is about this prompt
}

// Run writes a line of JSON for each file, in their order.
func (b *Batch) Run(ctx context.Context, names []string) error {
	if err := b.prepare(); err != nil {
		return err
	}
	defer b.ledger.Close()
	defer b.history.Close()
	if !b.Again {
		b.done = readDone(b.Agent, b.ledger, len(names))
	}
	b.Agent.remarkIfPaused()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go b.remarkOnApprovals(ctx)

	began := time.Now()
	bar := newProgressBar(len(names))
	var t tally
	var printErr error
	for _, next := range b.start(ctx, names, bar) {
		r := <-next
		if r.Error != "" && ctx.Err() != nil {
			continue
		}
		t.add(r)
		if IsTerminal(os.Stdout) {
			_ = bar.Clear()
		}
		if printErr == nil {
			printErr = r.print()
		}
	}
	_ = bar.Clear()

	if err := cmp.Or(ctx.Err(), printErr); err != nil {
		return err
	}
	if t.failed > 0 {
		return fmt.Errorf("%d of %d files failed, and their lines say why; %s", t.failed, len(names), t.advice())
	}
	if IsTerminal(os.Stderr) {
		took := time.Since(began).Round(time.Second)
		remark(fmt.Sprintf("%d files in %v, of which %d were already done", len(names), took, t.skipped))
	}
	return nil
}

func newProgressBar(files int) *progressbar.ProgressBar {
	return progressbar.NewOptions(files,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(IsTerminal(os.Stderr)),
		progressbar.OptionShowCount(),
		progressbar.OptionFullWidth(),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)
}

// start has the files answered side by side, and returns where the result of each will come.
func (b *Batch) start(ctx context.Context, names []string, bar *progressbar.ProgressBar) []chan result {
	results := make([]chan result, len(names))
	for i := range results {
		results[i] = make(chan result, 1)
	}
	go func() {
		var jobs errgroup.Group
		jobs.SetLimit(b.Jobs)
		for i, name := range names {
			jobs.Go(func() error {
				r := b.answer(ctx, name)
				_ = bar.Add(1)
				results[i] <- r
				return nil
			})
		}
	}()
	return results
}

func (b *Batch) remarkOnApprovals(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(2 * time.Second) {
		if slices.ContainsFunc(b.Tree.Approvals(), func(a Approval) bool { return b.Tree.In("agents", a.Agent) == b.Agent }) {
			remark("calls wait for approval; dshfs top shows them")
			return
		}
	}
}

// prepare opens the ledger of this agent as it is now, so that a changed one does all files again.
func (b *Batch) prepare() error {
	text, err := b.Agent.Read("descriptor")
	if err != nil {
		return err
	}
	d, err := adblob.Read([]byte(text + "\n"))
	if err != nil {
		return err
	}
	if d.KeepsHistory() {
		return errors.New("this agent keeps a conversation, so each file would colour the next; " +
			"load it with history: none under spec.context")
	}
	b.structured = d.Spec.OutputSchema != nil
	// These change no answer.
	d.Spec.Priority = 0
	d.Spec.QuantumNS = 0
	d.Spec.Resources = adblob.Resources{}

	id, _ := b.Agent.Read("id")
	status, _ := b.Tree.Values("status")
	instructions, _ := b.Agent.Read("instructions")
	b.unnoted = sync.OnceValue(b.findUnnoted)
	b.history, err = openLedger(b.Ledgers, fmt.Sprintln(status["state"], id))
	if err != nil {
		return err
	}
	b.ledger, err = openLedger(b.Ledgers, fmt.Sprintln(status["state"], status["models_id"], id, string(d.Blob()), instructions))
	return err
}

func (b *Batch) answer(ctx context.Context, name string) result {
	r := result{File: name}
	if err := b.fillIn(ctx, &r); err != nil {
		r.Status = cmp.Or(r.Status, "failed")
		r.Error = err.Error()
	}
	return r
}

// fillIn gives a file's result its turn and its answer.
func (b *Batch) fillIn(ctx context.Context, r *result) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	prompt, err := b.promptFor(r.File)
	if err != nil {
		return err
	}
	noted := b.ledger.find(prompt)
	if done := b.done[noted]; done.promptDigest == digest(prompt) {
		r.Turn = noted
		r.Status = done.status
		r.Answer = b.answerIn(done.output)
		r.skipped = true
		return nil
	}

	turn, err := b.turnFor(ctx, prompt, r)
	if err != nil {
		return err
	}
	defer turn.cancelWith(ctx)()
	r.Turn = turn.N
	r.Status, r.Warning, err = turn.copyAnswer(func(output io.Reader) error {
		text, err := io.ReadAll(output)
		if err == nil {
			r.Answer = b.answerIn(string(text))
		}
		return err
	})
	if err != nil {
		status, _ := turn.Values("status")
		r.Effects = hadEffects(status)
	}
	return err
}

func (b *Batch) promptFor(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Join(strings.ReplaceAll(b.Words, "{file}", name), file)
}

func (b *Batch) answerIn(output string) any {
	if b.structured {
		return json.RawMessage(output)
	}
	return strings.TrimSuffix(output, "\n")
}

// turnFor returns the turn that an earlier run began for the same prompt, or else a new one.
// One that has failed is run again only if that repeats no effect.
func (b *Batch) turnFor(ctx context.Context, prompt string, r *result) (Turn, error) {
	for _, l := range []*ledger{b.ledger, b.history} {
		turn, found := b.earlierTurn(l, prompt)
		if !found || b.Again {
			continue
		}
		status, _ := turn.Values("status")
		failed := status["errno"] != ""
		r.skipped = !failed && l == b.ledger
		if r.skipped || failed && hadEffects(status) && !b.Retry {
			return turn, nil
		}
	}
	b.submitting.Lock()
	defer b.submitting.Unlock()
	if ctx.Err() != nil {
		return Turn{}, ctx.Err()
	}
	if err := b.note(prompt, submitting); err != nil {
		return Turn{}, err
	}
	turn, err := b.Agent.Submit(prompt)
	if err == nil {
		_ = b.note(prompt, turn.N) // Without it the next run searches for the turn.
	}
	return turn, err
}

func (b *Batch) note(prompt string, turn int) error {
	return errors.Join(b.ledger.note(prompt, turn), b.history.note(prompt, turn))
}

func hadEffects(status map[string]string) bool {
	return status[""] == "interrupted" || status["effects"] != ""
}

// earlierTurn returns the turn that an earlier run began for a prompt.
func (b *Batch) earlierTurn(l *ledger, prompt string) (Turn, bool) {
	noted := l.find(prompt)
	if noted == submitting {
		noted = b.unnoted()[digest(prompt)]
	}
	if noted == 0 {
		return Turn{}, false
	}
	turn := b.Agent.Turn(noted)
	asked, _ := turn.Read("prompt")
	return turn, asked == prompt
}

// findUnnoted returns the newest turn of each prompt that no ledger's line names.
// A run may have died before it learned the number.
func (b *Batch) findUnnoted() map[string]int {
	turns := map[string]int{}
	entries, _ := os.ReadDir(b.Agent.Path("turns"))
	for _, entry := range entries {
		if n, _ := strconv.Atoi(entry.Name()); !b.history.noted[n] {
			prompt, _ := b.Agent.Turn(n).Read("prompt")
			turns[digest(prompt)] = max(turns[digest(prompt)], n)
		}
	}
	return turns
}
