// Package doctor tries each thing that a daemon needs, and says how to mend what fails. It downloads and changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/plain"
)

// A Patient is what a mount would be given.
type Patient struct {
	State, Model, ConfigFile string

	config        daemon.Config
	installer     *install.Installer
	library       string
	loaded, onGPU bool // the default model
}

// A finding has a remedy if something is wrong. That is a fault, unless only an extra needs the thing.
type finding struct {
	text, remedy string
	extra        bool
}

func found(format string, args ...any) finding { return finding{text: fmt.Sprintf(format, args...)} }

func wrong(what any, remedy string) finding { return finding{text: fmt.Sprint(what), remedy: remedy} }

// checks are in an order in which each can use what those before it found.
var checks = []struct {
	name string
	run  func(*Patient, context.Context) finding
}{
	{"fuse", (*Patient).fuse},
	{"mounts", (*Patient).mounts},
	{"state", (*Patient).state},
	{"config", (*Patient).configuration},
	{"engine", (*Patient).engine},
	{"model", (*Patient).model},
	{"gpu", (*Patient).gpu},
	{"sandbox", (*Patient).sandbox},
	{"learning", (*Patient).learning},
}

// Examine writes a line for each check, and returns an error if any has found a fault.
func (p *Patient) Examine(ctx context.Context, out io.Writer) (err error) {
	if p.installer, err = install.New(io.Discard); err != nil {
		return err
	}
	p.installer.Offline = true
	faults := 0
	for _, check := range checks {
		f, verdict := check.run(p, ctx), "ok"
		if f.text = plain.Line(f.text); f.remedy != "" {
			f.text, verdict = fmt.Sprintf("%s\n%15smend: %s", f.text, "", plain.Line(f.remedy)), "note"
		}
		if f.remedy != "" && !f.extra {
			verdict, faults = "FAULT", faults+1
		}
		if _, err := fmt.Fprintf(out, "%-5s %-8s %s\n", verdict, check.name, f.text); errors.Join(err, ctx.Err()) != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	if faults > 0 {
		return fmt.Errorf("%d of %d checks failed", faults, len(checks))
	}
	return nil
}
