package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// longestLine is where x/term stops taking keys.
const longestLine = 4096

// Chat asks what is typed, until Ctrl-D. Ctrl-C cancels a turn, and between turns it leaves.
func (a Asker) Chat(ctx context.Context) error {
	remark("Ctrl-C cancels a turn, Ctrl-D leaves, and /VERB goes to ctl, such as /reset")
	screen := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "> ")
	for {
		prompt, err := readPrompt(screen)
		switch verb, isVerb := strings.CutPrefix(prompt, "/"); {
		case errors.Is(err, io.EOF):
			fmt.Fprintln(os.Stderr)
			return nil
		case err != nil:
			return err
		case utf8.RuneCountInString(prompt[strings.LastIndex(prompt, "\n")+1:]) >= longestLine:
			err = fmt.Errorf("a typed line holds under %d characters; give longer ones on standard input", longestLine)
		case isVerb && a.hasVerb(verb):
			err = a.Agent.Control(verb)
		case strings.TrimSpace(prompt) != "":
			turn, stop := signal.NotifyContext(ctx, os.Interrupt)
			err = a.Ask(turn, prompt)
			stop()
		}
		if errors.Is(err, context.Canceled) {
			remark(" cancelled")
		} else if err != nil {
			remark(err.Error())
		}
	}
}

func (a Asker) hasVerb(line string) bool {
	verbs, _ := a.Agent.Values("ctl")
	verb, _, _ := strings.Cut(line, " ")
	return verb != "" && verbs[verb] != ""
}

// readPrompt keeps the lines of a paste together, until Enter.
func readPrompt(screen *term.Terminal) (string, error) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(os.Stdin.Fd()), before)
	if width, height, _ := term.GetSize(int(os.Stdin.Fd())); width > 0 {
		_ = screen.SetSize(width, height)
	}
	screen.SetBracketedPasteMode(true)
	defer screen.SetBracketedPasteMode(false)
	for pasted := ""; ; {
		line, err := screen.ReadLine()
		if !errors.Is(err, term.ErrPasteIndicator) || utf8.RuneCountInString(line) >= longestLine {
			if errors.Is(err, term.ErrPasteIndicator) {
				err = discardTyped()
			}
			return pasted + line, err
		}
		pasted += line + "\n"
	}
}

func discardTyped() error { return unix.IoctlSetInt(int(os.Stdin.Fd()), unix.TCFLSH, unix.TCIFLUSH) }

// approve asks the person at the terminal, or else says where to decide.
func (a Asker) approve(ctx context.Context, id string) {
	approval, err := a.Tree.Approval(id)
	if err != nil {
		remark("a call waits for the agent's owner, or has just been decided")
		return
	}
	fmt.Fprintf(os.Stderr, "%s wants to call %s\n", approval.Agent, approval.Request)
	if !IsTerminal(os.Stdin) || !IsTerminal(os.Stderr) {
		remark("to allow it: echo approve > " + approval.Path("ctl"))
		return
	}
	_ = discardTyped() // which was not an answer to this
	fmt.Fprint(os.Stderr, "Allow it? [y, n, or why not] ")
	for !typed() {
		if _, err := os.Stat(string(approval.Folder)); err != nil || ctx.Err() != nil {
			remark("no longer waiting")
			return
		}
	}
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	switch line = strings.TrimSpace(line); strings.ToLower(line) {
	case "y", "yes":
		err = approval.Control("approve")
	case "n", "no":
		err = approval.Control("deny")
	default:
		err = approval.Control("deny", line)
	}
	if err != nil {
		remark("it was no longer waiting")
	}
}

// typed waits a moment for a line.
func typed() bool {
	const momentMS = 200
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(os.Stdin.Fd()), Events: unix.POLLIN}}, momentMS)
	return ready > 0
}
