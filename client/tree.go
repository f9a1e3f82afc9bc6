// Package client uses a mounted tree as any program could, through its files alone.
//
// What will bite: all that a model or another user wrote may hold a terminal's
// control sequences, so it is shown only through plainText or plain.Line.
package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/gate/files"
	"github.com/dshfs/dshfs/plain"
)

// A Folder is a part of a mounted tree, or all of it.
type Folder string

// Find returns the mount at dir, or with "" the one mount that this user can enter.
func Find(dir string) (Folder, error) {
	if dir != "" {
		if _, err := os.Stat(filepath.Join(dir, "load")); err != nil {
			return "", fmt.Errorf("%s is no dshfs that you can use (%w); run dshfs mount %[1]s", dir, errors.Unwrap(err))
		}
		return Folder(dir), nil
	}
	mounts, err := files.Mounts()
	if err != nil {
		return "", err
	}
	var found []string
	for _, dir := range mounts {
		if _, err := Find(dir); err == nil {
			found = append(found, dir)
		}
	}
	switch len(found) {
	case 0:
		return "", errors.New("no dshfs is mounted for you; run dshfs mount DIR")
	case 1:
		return Folder(found[0]), nil
	}
	return "", fmt.Errorf("there are several mounts (%s); set DSHFS_DIR to one", strings.Join(found, ", "))
}

// In returns the folder below f of those names.
func (f Folder) In(names ...string) Folder { return Folder(f.Path(filepath.Join(names...))) }

// Path returns a file's.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Read returns a file's text, without its last newline.
func (f Folder) Read(name string) (string, error) {
	file, err := os.Open(f.Path(name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(file) // os.ReadFile would ask for the size, which makes the text a second time
	return strings.TrimSuffix(string(text), "\n"), err
}

// Values reads a file of lines that begin with a key. A line that is a key alone is under "".
func (f Folder) Values(name string) (map[string]string, error) {
	text, err := f.Read(name)
	values := map[string]string{}
	for line := range strings.SplitSeq(text, "\n") {
		key, value, found := strings.Cut(line, " ")
		if !found {
			key, value = "", key
		}
		values[key] = value
	}
	return values, err
}

// explain puts what the folder's error file says in place of an errno.
func (f Folder) explain(err error) error {
	if _, refused := errors.AsType[syscall.Errno](err); refused {
		if cause, _ := f.Read("error"); cause != "" {
			return errors.New(plain.Line(cause))
		}
	}
	return err
}

// Control writes a line to the folder's ctl.
func (f Folder) Control(words ...any) error {
	return f.explain(os.WriteFile(f.Path("ctl"), fmt.Appendln(nil, words...), 0))
}

// Agent returns an agent's folder.
func (f Folder) Agent(name string) (Folder, error) {
	if problem := adblob.CheckName("", name); problem != nil {
		return "", problem
	}
	agent := f.In("agents", name)
	_, err := os.Stat(string(agent))
	if errors.Is(err, os.ErrNotExist) {
		return "", fmt.Errorf("there is no agent %s; dshfs init %[1]s writes a descriptor, and cat %[1]s.yaml > %s loads it",
			name, f.Path("load"))
	}
	return agent, err
}

// An Approval is something that waits for a person.
type Approval struct {
	Folder
	tree    Folder
	Agent   string
	Request string // as it is to be shown
}

// Control decides it.
func (a Approval) Control(words ...any) error {
	err := a.Folder.Control(words...)
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("it is no longer waiting")
	}
	return a.tree.explain(err)
}

// Approval returns the one with that id.
func (f Folder) Approval(id string) (a Approval, err error) {
	a.Folder, a.tree = f.In("approvals", filepath.Base(id)), f
	request, err := a.Read("request")
	if err != nil {
		return a, err
	}
	var parts struct {
		Agent, Syscall, Proposal, Evidence, Diff string
		Arguments                                json.RawMessage
	}
	err = json.Unmarshal([]byte(request), &parts)
	a.Agent = parts.Agent
	a.Request = parts.Syscall + " " + string(parts.Arguments)
	if parts.Proposal != "" {
		a.Request = strings.Join([]string{parts.Proposal, parts.Evidence, parts.Diff}, "\n\n")
	}
	a.Request = plain.Visible(a.Request)
	return a, err
}

// Approvals returns those that wait.
func (f Folder) Approvals() (all []Approval) {
	entries, _ := os.ReadDir(f.Path("approvals"))
	for _, entry := range entries {
		if a, err := f.Approval(entry.Name()); err == nil {
			all = append(all, a)
		}
	}
	return all
}
