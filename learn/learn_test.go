package learn

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/store"
)

// initials embeds a text as its first letter.
type initials struct{}

func (initials) Close() error { return nil }

func (initials) Embed(_ context.Context, texts []string) (vectors [][]float32, _ error) {
	for _, text := range texts {
		vector := make([]float32, 128)
		vector[text[0]%128] = 1
		vectors = append(vectors, vector)
	}
	return vectors, nil
}

type quiet struct{ Student }

var learns = &adblob.Descriptor{Spec: adblob.Spec{Learn: &adblob.Learn{Lessons: true}}}

func (quiet) Descriptor() *adblob.Descriptor { return learns }
func (quiet) Announce(audit.Fields)          {}
func (quiet) Note(err error) error           { panic(err) }

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *System {
	dir := t.TempDir()
	db, err := store.Open(dir, store.Options{NoSync: true})
	must(t, err)
	s, err := Open(dir, config.Learning{}, db, gate.New(&config.File{}, "", nil, nil), func(context.Context) (Embedder, error) { return initials{}, nil })
	must(t, err)
	t.Cleanup(func() {
		s.Close()
		_ = db.Close()
	})
	return s
}

func enrol(s *System, name string) *Learner {
	return s.Enrol(audit.Actor{Name: name, Owner: uint32(os.Getuid())}, quiet{})
}

// use gives a prompt its lessons and its turn an outcome, and returns how many those were.
func use(t *testing.T, l *Learner, prompt string, outcome store.Outcome) int {
	used, err := l.Recall(t.Context(), learns, prompt)
	must(t, err)
	must(t, l.system.store.Write(func(tx *store.Tx) error { return l.Credit(tx, used, "", outcome) }))
	l.Wake()
	synctest.Wait()
	return len(used)
}

func TestUnusedLessonsFadeAndAreEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		s := open(t)
		l := enrol(s, "a")
		must(t, l.Add(0, "idle"))
		must(t, l.Add(0, "used"))
		want := func(confidences ...float64) {
			t.Helper()
			rows, _ := l.inForce()
			if !slices.EqualFunc(rows, confidences, func(row store.Lesson, c float64) bool { return math.Abs(confidence(row)-c) < 0.005 }) {
				t.Fatalf("got %+v, want %v", rows, confidences)
			}
		}
		time.Sleep(30 * day)
		want(0.5, 0.5)
		use(t, l, "u", store.Good)
		want(0.5, 0.55)

		time.Sleep(22 * day)
		s.Start()
		synctest.Wait()
		want(0.301, 0.331)
		time.Sleep(4 * time.Hour)
		want(0.329)
		if has, _ := l.system.store.Lesson("a", lesson{Rule: "idle"}.id()); has.Key != 0 {
			t.Error("one that only went unused must be free to be learned again")
		}
		must(t, l.Rollback(0, ""))
		want(0.329, 1)
	})
}

func TestALessonThatKeepsFailingIsEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := enrol(open(t), "a")
		must(t, l.Add(0, "useless"))
		failures := 0
		for failures < 50 && use(t, l, "u", store.Bad) == 1 {
			failures++
		}
		if history, _ := l.History(); failures != 12 || !strings.Contains(history, "Evict") {
			t.Errorf("after %d failures:\n%s", failures, history)
		}
	})
}

func TestAPromptGetsFewLessonsAndOnlyItsAgents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		l, namesake := enrol(s, "a"), s.Enrol(audit.Actor{Name: "a", Owner: uint32(os.Getuid()) + 1}, quiet{})
		for n := range 5 {
			must(t, l.Add(0, fmt.Sprint("rule ", n)))
		}
		must(t, namesake.Add(0, "other"))
		if got := []int{use(t, l, "r", ""), use(t, l, "o", ""), use(t, namesake, "r", ""), use(t, namesake, "o", "")}; !slices.Equal(got, []int{mostInjected, 0, 0, 1}) {
			t.Error(got)
		}
	})
}

func TestRollbacksRetraceAnyChanges(t *testing.T) {
	s, agents := open(t), 0
	rapid.Check(t, func(t *rapid.T) {
		if agents++; agents > 8 { // each change runs git
			return
		}
		l := enrol(s, fmt.Sprint("a", agents))
		rules := func() (all []string) {
			rows, _ := l.inForce()
			for _, row := range rows {
				all = append(all, read(row).Rule)
			}
			slices.Sort(all)
			return all
		}
		var past [][]string
		for n, verb := range rapid.SliceOfN(rapid.IntRange(0, 3), 6, 10).Draw(t, "verbs") {
			rule, before := fmt.Sprint(n, rapid.StringMatching(`[ "'\\:#{é\-]{0,8}`).Draw(t, "rule")), rules()
			switch rows, _ := l.inForce(); {
			case verb == 0 && len(past) > 0:
				must(t, l.Rollback(0, ""))
				if want := past[len(past)-1]; !slices.Equal(rules(), want) {
					t.Fatalf("got %q, want %q", rules(), want)
				}
				past = past[:len(past)-1]
				continue
			case verb == 1 && len(rows) > 0:
				must(t, l.Edit(0, rows[0].ID, rule))
			case verb == 2 && len(rows) > 0:
				must(t, l.Remove(0, rows[0].ID))
			default:
				must(t, l.Add(0, rule))
			}
			past = append(past, before)
		}
	})
}
