// Package agenttest runs a table of agents in the test's own process: on a real store and gate,
// a scripted model, and the fake clock of testing/synctest.
package agenttest

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/model/modeltest"
	"github.com/dshfs/dshfs/store"
)

// User is the daemon's user.
var User = uint32(os.Getuid())

// OtherIdle is how long the model named "other" stays loaded without use. It follows the same scripts as the default.
const OtherIdle = time.Minute

// A System is a daemon without a transport. Its methods fail the test on any error that they don't return.
type System struct {
	*testing.T
	State, Work string // Work is a folder for the agents' files.
	Config      *config.File
	Model       *modeltest.Model

	// These are new after each Start.
	Store *store.Store
	Gate  *gate.Gate
	Table *agent.Table

	models   *model.Pool
	learning *learn.System
}

// Run runs a test on a system that has started. The clock moves only while all goroutines wait for it.
func Run(t *testing.T, test func(*System)) {
	synctest.Test(t, func(t *testing.T) {
		s := New(t)
		s.Start()
		test(s)
	})
}

// New returns a system that has not started, and that stops at the test's end.
func New(t *testing.T) *System {
	s := &System{T: t, State: t.TempDir(), Work: t.TempDir(), Config: &config.File{}, Model: modeltest.New()}
	t.Cleanup(s.Stop)
	return s
}

// Start opens the state folder.
func (s *System) Start() {
	s.Helper()
	var err error
	s.Store, err = store.Open(s.State, store.Options{NoSync: true})
	s.Must(err)
	loadModel := func(context.Context, func() bool) (model.Model, error) { return &struct{ model.Model }{s.Model}, nil }
	s.models = model.NewPool(map[string]*model.Source{
		model.Default: {Load: loadModel},
		"other":       {Load: loadModel, Idle: OtherIdle},
	})
	s.Gate = gate.New(s.Config, s.State, []string{s.State}, nil)
	loadEmbedder := func(context.Context) (learn.Embedder, error) { return letters{}, nil }
	s.learning, err = learn.Open(s.State, s.Config.Learning, s.Store, s.Gate, loadEmbedder)
	s.Must(err)
	s.Table, err = agent.Open(s.Store, s.models, s.Gate, s.learning, prometheus.NewRegistry())
	s.Must(err)
}

// Stop does what umount does.
func (s *System) Stop() {
	if s.Table == nil {
		return
	}
	s.Table.Close()
	s.Table = nil
	s.learning.Close()
	s.Gate.Close()
	s.Must(s.models.Close())
	s.Must(s.Store.Close())
}

// Restart stops the system, and starts it again on the same state.
func (s *System) Restart() {
	s.Stop()
	s.Start()
}

// FillDisk has each change that appends an event fail, as on a full disk, until free is called.
func (s *System) FillDisk() (free func()) {
	run := func(statement string) {
		db, err := sql.Open("sqlite", filepath.Join(s.State, "dshfs.db")+"?_pragma=busy_timeout(10000)")
		s.Must(err)
		defer db.Close()
		_, err = db.Exec(statement)
		s.Must(err)
	}
	synctest.Wait()
	run("CREATE TRIGGER no_room BEFORE INSERT ON events BEGIN SELECT raise(ROLLBACK, 'the disk is full'); END")
	return func() {
		synctest.Wait()
		run("DROP TRIGGER no_room")
	}
}

// Must fails the test if there is an error.
func (s *System) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Descriptor returns that of an agent that may think, with more grants and more of a spec in YAML's flow style.
// In both, WORK stands for the system's folder of that name.
func (s *System) Descriptor(name, grants, spec string) []byte {
	text := fmt.Sprintf("{metadata: {name: %s}, spec: {capabilities: [{syscall: sys_llm_think}, %s], %s}}", name, grants, spec)
	return []byte(strings.ReplaceAll(text, "WORK", s.Work))
}

// Load makes or updates an agent; see Descriptor.
func (s *System) Load(name, grants, spec string) *agent.Agent {
	s.Helper()
	s.Must(s.Table.Load(User, s.Descriptor(name, grants, spec)))
	return s.Table.Agent(name)
}

// Submit starts a turn.
func (s *System) Submit(name, prompt string) *agent.Turn {
	s.Helper()
	draft, err := s.Table.Agent(name).NewDraft(User)
	s.Must(err)
	s.Must(draft.Write([]byte(prompt)))
	t, err := draft.Submit()
	s.Must(err)
	return t
}

// Ask runs a turn to its end, and returns its answer without the last newline.
func (s *System) Ask(name, prompt string) (string, error) {
	s.Helper()
	answer, err := s.ReadAll(s.Submit(name, prompt).Output)
	return strings.TrimSuffix(answer, "\n"), err
}

// MustAsk is Ask for a turn that has to succeed.
func (s *System) MustAsk(name, prompt string) string {
	s.Helper()
	answer, err := s.Ask(name, prompt)
	s.Must(err)
	return answer
}

// ReadAll waits for a stream's end.
func (s *System) ReadAll(stream *agent.Stream) (string, error) {
	var text strings.Builder
	buffer := make([]byte, 64<<10)
	for {
		n, err := stream.Read(s.Context(), buffer, int64(text.Len()), true)
		if n == 0 {
			return text.String(), err
		}
		text.Write(buffer[:n])
	}
}

// Read returns a part of a turn once that has ended, without any error that follows it.
func (s *System) Read(name string, n int, part agent.Part) string {
	s.Helper()
	output, err := s.Table.Agent(name).OpenTurn(n, agent.Output)
	s.Must(err)
	_, _ = s.ReadAll(output)
	stream, err := s.Table.Agent(name).OpenTurn(n, part)
	s.Must(err)
	return stream.String()
}

// Audit returns the stored records that have a text in them.
func (s *System) Audit(with string) []string {
	s.Helper()
	size, err := s.Store.AuditSize(store.WholeAudit)
	s.Must(err)
	reader, err := s.Store.OpenAudit(store.WholeAudit)
	s.Must(err)
	text := make([]byte, size)
	_, err = reader.Read(text, 0)
	s.Must(err)
	var records []string
	for line := range strings.Lines(string(text)) {
		if strings.Contains(line, with) {
			records = append(records, line)
		}
	}
	return records
}

// Used returns what an agent's quota shows as used of a resource.
func (s *System) Used(name, resource string) int64 {
	s.Helper()
	for _, r := range s.Table.Agent(name).Quota() {
		if r.Name == resource {
			return r.Used
		}
	}
	s.Fatalf("there is no resource %s", resource)
	return 0
}

// Want fails the test unless two values print alike.
func (s *System) Want(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("got %.2000q, want %.2000q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// WantIn fails the test unless a value's text has some parts in it.
func (s *System) WantIn(got any, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			s.Fatalf("%q is not in %.4000s", part, fmt.Sprint(got))
		}
	}
}

// letters embeds a text by how often it has each letter.
type letters struct{}

func (letters) Close() error { return nil }

func (letters) Embed(_ context.Context, texts []string) ([][]float32, error) {
	var vectors [][]float32
	for _, text := range texts {
		vector := make([]float32, 'z'-'a'+1)
		for i := range vector {
			count := strings.Count(strings.ToLower(text), string(rune('a'+i)))
			vector[i] = float32(count) - float32(len(text))/float32(len(vector))
		}
		vectors = append(vectors, vector)
	}
	return vectors, nil
}
