package learn

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/dshfs/dshfs/learn/repo"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/store"
)

const mostRuleBytes = 400

// The statuses of a lesson.
const (
	onTrial = "trial"
	proven  = "proven" // by replays
	upheld  = "upheld" // by the outcomes of turns; this one is never stored
	given   = "given"  // by a person
)

// A lesson is a file of the repository.
type lesson struct {
	Rule     string `yaml:"rule" json:"rule"`
	Status   string `yaml:"status,omitempty" json:"status"`
	Evidence string `yaml:"evidence,omitempty" json:"evidence,omitempty"`
	Turn     int    `yaml:"turn,omitempty" json:"turn,omitempty"`
	Outside  string `yaml:"outside,omitempty" json:"outside,omitempty"`
	Failure  string `yaml:"failure,omitempty" json:"failure,omitempty"`
	When     string `yaml:"when,omitempty" json:"when,omitempty"` // a prompt that it is for
}

func oneLine(text string) string { return plain.Squeeze(plain.Line(text)) }

func ends(text string, head, tail int) (string, string) {
	return plain.Head(text, head), plain.Tail(text, tail)
}

// abridge keeps a failure's two ends.
func abridge(failure string) string {
	const end = 300
	if len(failure) <= 2*end {
		return failure
	}
	head, tail := ends(failure, end, end)
	return head + " … " + tail
}

// gist keeps the start of a prompt's first line and the end of its last, which is where
// it says what it wants. What lies between would drown that, and each token takes time.
func gist(prompt string) string {
	const headBytes, tailBytes = 100, 60
	if prompt = strings.TrimSpace(prompt); len(prompt) <= headBytes+tailBytes {
		return prompt
	}
	head, tail := ends(prompt, headBytes, tailBytes)
	head, _, _ = strings.Cut(head, "\n")
	return head + " … " + tail[strings.LastIndex(tail, "\n")+1:]
}

func parseLesson(file string) (l lesson, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(file))
	decoder.KnownFields(true)
	err = decoder.Decode(&l)
	l.Rule, l.Status = oneLine(l.Rule), cmp.Or(strings.ToLower(l.Status), given)
	return l, cmp.Or(err, l.check())
}

// read parses a row, which is stored only after it has parsed.
func read(row store.Lesson) lesson {
	l, _ := parseLesson(row.File)
	return l
}

func (l lesson) check() error {
	if l.Rule == "" {
		return errors.New("the rule is empty")
	} else if len(l.Rule) > mostRuleBytes {
		return fmt.Errorf("the rule is over %d bytes; shorten it, or put it in the system prompt", mostRuleBytes)
	}
	return nil
}

// subject is what a prompt is compared with.
func (l lesson) subject() string { return strings.TrimSpace(l.When + "\n" + l.Rule) }

func (l lesson) id() string {
	sum := sha256.Sum256([]byte(l.subject()))
	return fmt.Sprintf("%x", sum[:6])
}

// pathIn spreads lessons over folders, since git writes a whole folder's list at each change to it.
func (l lesson) pathIn(folder string) string {
	return path.Join(folder, lessonsDir, l.id()[:2], l.id()+".yaml")
}

func (l lesson) at(path string) []repo.Edit {
	text, _ := yaml.Marshal(l)
	return []repo.Edit{{Path: path, Text: string(text)}}
}
