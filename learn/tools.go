package learn

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/gate/python"
	"github.com/dshfs/dshfs/learn/repo"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/store"
)

// The files of a tool. The last two are there only if they apply.
const (
	sourceFile  = "tool.py"
	testsFile   = "tests.py"
	outsideFile = "outside"
	retiredFile = "retired"
)

const (
	mostTools          = 64
	mostFailuresInARow = 5
)

type keptTool struct {
	name  string
	files map[string]string

	mu     sync.Mutex
	read   *python.Tool
	broken error
}

// load reads the schema from the source, which is all that a person has to change.
func (l *Learner) load(ctx context.Context, t *keptTool) (*python.Tool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.read == nil && fault.KindOf(t.broken) != fault.Invalid {
		t.read, t.broken = l.system.gate.Python().Read(ctx, python.Code{Name: t.name, Source: t.files[sourceFile], Tests: t.files[testsFile]})
	}
	return t.read, t.broken
}

// Tools returns those that can be called, by name.
func (l *Learner) Tools(ctx context.Context) (tools []*gate.MadeTool, err error) {
	s, err := l.openShelf()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.tools)) {
		if t := s.tools[name]; t.files[retiredFile] == "" {
			if read, err := l.load(ctx, t); err == nil { // or its record says why
				tools = append(tools, &gate.MadeTool{Tool: read, Outside: strings.TrimSpace(t.files[outsideFile])})
			}
		}
	}
	return tools, nil
}

func (l *Learner) toolEdit(name, file, text string) repo.Edit {
	if text != "" {
		text = strings.TrimRight(text, "\n") + "\n"
	}
	return repo.Edit{Path: path.Join(l.folder, toolsDir, name, file), Text: text}
}

// AddTool keeps one that has passed its tests, in place of any of its name. If it has to wait for a person, it returns the approval's id.
//
// One without effects works at once. If its maker had read outside text, it counts as such text itself until a person vouches for it.
func (l *Learner) AddTool(t *gate.MadeTool, turn int) (approval string, err error) {
	evidence := fmt.Sprintf("It passed %d tests.", len(t.Cases))
	if len(t.Syscalls) > 0 {
		evidence += "\nIt uses " + strings.Join(t.Syscalls, ", ") + ". Calls with effects were not made in the tests."
	}
	if t.Outside != "" {
		evidence += "\nThe turn had read text that is not trusted: " + oneLine(t.Outside)
	}
	plan := func(outside string) func() (string, []repo.Edit, error) {
		return func() (string, []repo.Edit, error) {
			s, err := l.openShelf()
			if err == nil && s.tools[t.Name] == nil && len(s.tools) >= mostTools {
				err = fault.OverLimit("you have %d tools already; replace one", mostTools)
			}
			return fmt.Sprintf("Make the tool %s in turn %d\n\n%s", t.Name, turn, evidence), []repo.Edit{
				l.toolEdit(t.Name, sourceFile, t.Source), l.toolEdit(t.Name, testsFile, t.Tests),
				l.toolEdit(t.Name, outsideFile, outside), l.toolEdit(t.Name, retiredFile, ""),
			}, err
		}
	}
	s, err := l.openShelf()
	if err != nil {
		return "", err
	}
	old := s.tools[t.Name]
	replacesTrusted, maySendAway := old != nil && old.files[outsideFile] == "", slices.Contains(t.Syscalls, adblob.HTTPGet)
	if t.HasEffects() || t.Outside != "" && (replacesTrusted || maySendAway) {
		return l.propose(plan(""))
	}
	if err := l.system.change(plan(t.Outside)); err != nil || t.Outside == "" {
		return "", err
	}
	_, err = l.propose(func() (string, []repo.Edit, error) {
		s, err := l.openShelf()
		if err != nil || s.tools[t.Name] == nil {
			return "", nil, cmp.Or(err, errNoTool)
		}
		return fmt.Sprintf("Trust the tool %s\n\n%s\n\n%s", t.Name, evidence, s.tools[t.Name].files[sourceFile]), []repo.Edit{l.toolEdit(t.Name, outsideFile, "")}, nil
	})
	if err != nil {
		slog.Warn("nobody was asked to vouch for a tool", "agent", l.actor.Name, "tool", t.Name, "cause", err)
	}
	return "", nil
}

// CountCall adds to a tool's record, and retires one that keeps failing.
func (l *Learner) CountCall(name string, failure error) error {
	if err := l.system.store.Write(func(tx *store.Tx) error { return tx.CountToolCall(l.folder, name, failure != nil) }); err != nil || failure == nil {
		return err
	}
	return l.system.change(func() (string, []repo.Edit, error) {
		record, recordErr := l.system.store.ToolRecord(l.folder, name)
		s, err := l.openShelf()
		if err = cmp.Or(err, recordErr); err != nil || record.InARow < mostFailuresInARow || s.tools[name] == nil || s.tools[name].files[retiredFile] != "" {
			return "", nil, err
		}
		why := fmt.Sprintf("it failed %d times in a row, at last with: %s", record.InARow, oneLine(failure.Error()))
		return "Retire the tool " + name + "\n\n" + why, []repo.Edit{l.toolEdit(name, retiredFile, why)}, nil
	})
}

// ToolNames returns them all, retired ones too.
func (l *Learner) ToolNames() ([]string, error) {
	s, err := l.openShelf()
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(s.tools)), nil
}

// CheckTool returns an error unless there is a tool of that name.
func (l *Learner) CheckTool(name string) error {
	s, err := l.openShelf()
	if err == nil && s.tools[name] == nil {
		return errNoTool
	}
	return err
}

// A ToolView is a tool as the tree shows it.
type ToolView struct{ Source, Tests, Schema, Record string }

var errNoTool = fault.New(fault.NotFound, "there is no such tool")

// Tool returns one.
func (l *Learner) Tool(name string) (ToolView, error) {
	s, err := l.openShelf()
	if err != nil || s.tools[name] == nil {
		return ToolView{}, cmp.Or(err, errNoTool)
	}
	t := s.tools[name]
	view, state := ToolView{Source: plain.Visible(t.files[sourceFile]), Tests: plain.Visible(t.files[testsFile])}, "callable"
	read, broken := l.load(l.system.ctx, t)
	if broken != nil {
		state = "broken\nreason " + oneLine(broken.Error())
	} else {
		schema, _ := json.MarshalIndent(read.Schema, "", "  ")
		view.Schema = plain.Visible(string(schema)) + "\n"
	}
	if why := t.files[retiredFile]; why != "" {
		state = "retired\nreason " + oneLine(why)
	}
	record, err := l.system.store.ToolRecord(l.folder, name)
	view.Record = fmt.Sprintf("%s\ncalls %d\nfailures %d\n", state, record.Calls, record.Failures)
	if broken == nil && len(read.Syscalls) > 0 {
		view.Record += "syscalls " + oneLine(strings.Join(read.Syscalls, " ")) + "\n"
	}
	if outside := t.files[outsideFile]; outside != "" {
		view.Record += "outside " + oneLine(outside) + "\n"
	}
	return view, err
}
