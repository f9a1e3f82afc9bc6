package learn

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn/repo"
	"github.com/dshfs/dshfs/store"
)

const (
	mostRuleBytes = 400

	halfLife        = 30 * 24 * time.Hour
	leastConfidence = 0.3
	// Each outcome moves the confidence this far toward 1 or 0, so it follows the share of recent turns that were good.
	outcomeWeight = 0.1
)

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

func oneLine(text string) string { return strings.Join(strings.Fields(fault.Line(text)), " ") }

func ends(text string, head, tail int) (string, string) {
	return gate.Head(text, head), strings.ToValidUTF8(text[len(text)-tail:], "")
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

func confidence(row store.Lesson) float64 {
	return row.Confidence * math.Pow(0.5, max(0, time.Since(time.Unix(row.Since, 0)).Seconds())/halfLife.Seconds())
}

func status(row store.Lesson, l lesson) string {
	if l.Status == proven || row.Good < 3 || confidence(row) < 0.8 {
		return l.Status
	}
	return upheld
}

// Credit notes that a turn used some lessons, and that its outcome has gone from one to another. Either may be none.
func (l *Learner) Credit(tx *store.Tx, used []Used, was, is store.Outcome) (err error) {
	count := func(row *store.Lesson, outcome store.Outcome, n int) {
		if outcome == store.Good {
			row.Good += n
		} else if outcome != "" {
			row.Bad += n
		}
	}
	for i := 0; err == nil && i < len(used); i++ {
		err = tx.ChangeLesson(l.folder, used[i].ID, func(row *store.Lesson) {
			row.Confidence, row.Since = confidence(*row), time.Now().Unix()
			if is == was {
				return
			}
			count(row, was, -1)
			if count(row, is, 1); is == store.Good {
				row.Confidence += outcomeWeight * (1 - row.Confidence)
			} else if is != "" {
				row.Confidence -= outcomeWeight * row.Confidence
			}
			if row.Confidence < leastConfidence {
				l.weak.Store(true)
			}
		})
	}
	return err
}

func wentUnused(row store.Lesson) bool {
	return row.Confidence >= leastConfidence && confidence(row) < leastConfidence
}

// evict removes the lessons whose confidence is too low. Those that only went unused
// may be learned again; with a remote they stay, since another machine may be using them.
func (s *System) evict() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.follow(); err != nil {
		return err
	}
	faded, err := s.store.FadedLessons(leastConfidence, halfLife)
	faded = slices.DeleteFunc(faded, func(row store.Lesson) bool {
		return s.repo.Remote != "" && row.Standing == store.InForce && wentUnused(row)
	})
	edits, reasons := map[string][]repo.Edit{}, map[string]string{}
	for _, row := range faded {
		if row.Standing == store.InForce {
			edits[row.Folder] = append(edits[row.Folder], repo.Edit{Path: row.Path})
			reasons[row.Folder] += fmt.Sprintf("\n%s: confidence %.2f, after %d good and %d bad turns", row.ID, confidence(row), row.Good, row.Bad)
		}
	}
	for folder := range edits {
		err = cmp.Or(err, s.commit(fmt.Sprintf("Evict %d of the lessons\n%s", len(edits[folder]), reasons[folder]), edits[folder]))
	}
	if err != nil || len(faded) == 0 {
		return err
	}
	return s.store.Write(func(tx *store.Tx) (err error) {
		for _, row := range faded {
			if wentUnused(row) {
				err = cmp.Or(err, tx.DeleteLesson(row.Key))
			}
		}
		return err
	})
}
