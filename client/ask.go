package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/dshfs/dshfs/plain"
)

// IsTerminal reports whether a person is at the other end of a file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

var plainText = runes.Map(func(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
})

// An Asker puts prompts to an agent, and writes the answers to standard output.
type Asker struct {
	Tree, Agent Folder
	Steps       bool // are written to standard error
}

// Ask runs one turn, which it cancels if ctx ends.
func (a Asker) Ask(ctx context.Context, prompt string) error {
	turn, err := a.Agent.Submit(prompt)
	if err != nil {
		return err
	}
	defer turn.cancelWith(ctx)()
	a.followSteps(ctx, turn)
	status, warning, err := turn.copyAnswer(func(answer io.Reader) error {
		if IsTerminal(os.Stdout) {
			answer = transform.NewReader(answer, plainText)
		}
		_, err := io.Copy(struct{ io.Writer }{os.Stdout}, answer) // between files the kernel would copy by their sizes
		return err
	})
	if warning != "" {
		remark(warning)
	} else if status == "length" {
		remark("the answer was cut short; raise max_tokens in the descriptor")
	}
	return cmp.Or(ctx.Err(), err)
}

type event struct {
	Event, Text, Syscall, ID, Rule, Agent string
	Turn                                  int
	Arguments                             json.RawMessage
	Passed                                bool
}

// followSteps returns when the answer begins, or the turn has ended.
func (a Asker) followSteps(ctx context.Context, turn Turn) {
	turn.agent.remarkIfPaused()
	trace, err := os.Open(turn.Path("trace"))
	if err != nil {
		return // the answer's reader gets the cause
	}
	defer trace.Close()
	for events := json.NewDecoder(bufio.NewReader(trace)); ; {
		var e event
		switch err := events.Decode(&e); {
		case err != nil || e.Event == "answer" || e.Event == "end":
			return
		case e.Event == "asked":
			a.followSteps(ctx, a.Tree.In("agents", filepath.Base(e.Agent)).Turn(e.Turn))
		case e.Event == "approval":
			a.approve(ctx, e.ID)
		case a.Steps && e.summary() != "":
			remark(e.summary())
		}
	}
}

func (f Folder) remarkIfPaused() {
	if state, _ := f.Read("state"); state == "PAUSED" {
		remark("the agent is paused; to let it go on: echo resume > " + f.Path("ctl"))
	}
}

func (e event) summary() string {
	switch e.Event {
	case "reasoning", "remark":
		return strings.TrimSpace(e.Text)
	case "call":
		return "> " + e.Syscall + " " + brief(string(e.Arguments))
	case "result":
		return "< " + brief(e.Text)
	case "sent_back":
		return "sent back: " + brief(e.Text)
	case "lesson":
		return "lesson: " + e.Rule
	case "shortened":
		return "the conversation was shortened to fit the window"
	case "check":
		if e.Passed {
			return "the check passed"
		}
		return "the check failed"
	}
	return ""
}

func brief(text string) string {
	const most = 200
	line := []rune(plain.Squeeze(text))
	if len(line) <= most {
		return string(line)
	}
	return fmt.Sprintf("%s… (%d bytes)", string(line[:most]), len(text))
}

// remark writes a line that is no part of the answer.
func remark(text string) {
	text = plain.Line(text)
	if IsTerminal(os.Stderr) && os.Getenv("NO_COLOR") == "" {
		text = "\x1b[2m" + text + "\x1b[0m"
	}
	fmt.Fprintln(os.Stderr, text)
}
