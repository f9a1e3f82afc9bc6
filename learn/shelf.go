package learn

import (
	"fmt"
	"maps"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn/repo"
)

// A shelf is an agent's folder at one commit, but for its lessons.
type shelf struct {
	instructions string
	tools        map[string]*keptTool
	log          func() ([]repo.Change, error)
}

func (l *Learner) openShelf() (*shelf, error) {
	if s := l.shelf.Load(); s != nil {
		return s, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lockedShelf()
}

func (l *Learner) lockedShelf() (*shelf, error) {
	if s := l.shelf.Load(); s != nil {
		return s, nil
	}
	const mostShown = 1000
	head := l.head
	s := &shelf{tools: map[string]*keptTool{}, log: sync.OnceValues(func() ([]repo.Change, error) { return l.repo.Log(head, l.folder, mostShown) })}
	files, err := l.repo.Diff("", head, path.Join(l.folder, instructionsFile), path.Join(l.folder, toolsDir))
	if err == nil {
		err = l.repo.Read(files)
	}
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		_, kind, rest := splitPath(file.Path)
		name, part, _ := strings.Cut(rest, "/")
		text := l.gate.Clean(strings.ReplaceAll(file.Text, "\r\n", "\n"))
		if kind == instructionsFile {
			s.instructions = text
		} else if gate.IsToolName(name) {
			if s.tools[name] == nil {
				s.tools[name] = &keptTool{name: name, files: map[string]string{}}
			}
			s.tools[name].files[part] = text
		}
	}
	for name, t := range s.tools { // reading one takes a sandbox
		if old := l.parsed[name]; old != nil && maps.Equal(old.files, t.files) {
			s.tools[name] = old
		}
	}
	l.parsed = s.tools
	l.shelf.Store(s)
	return s, nil
}

// Instructions returns what has been approved to follow the system prompt.
func (l *Learner) Instructions() (string, error) {
	s, err := l.openShelf()
	if err != nil {
		return "", err
	}
	return s.instructions, nil
}

// History lists the newest changes, for Rollback to choose from.
func (l *Learner) History() (string, error) {
	s, err := l.openShelf()
	if err != nil {
		return "", err
	}
	changes, err := s.log()
	var text strings.Builder
	for _, c := range changes {
		fmt.Fprintln(&text, short(c.Commit), c.Time.UTC().Format(time.RFC3339), oneLine(c.Title))
	}
	return text.String(), err
}
