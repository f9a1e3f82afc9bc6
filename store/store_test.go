package store

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/dshfs/dshfs/audit"
)

func open(t *testing.T) *Store {
	s, err := Open(filepath.Join(t.TempDir(), "a ?#%20 name"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func mustWrite(t *testing.T, s *Store, change func(*Tx) error) {
	if err := s.Write(change); err != nil {
		t.Fatal(err)
	}
}

func TestAFailedWriteHarmsNoOther(t *testing.T) {
	s := open(t)
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() {
			err := s.Write(func(tx *Tx) error {
				return errors.Join(tx.SetSetting(fmt.Sprint(i), "set"), []error{nil, os.ErrInvalid}[i%2])
			})
			if value, _ := s.Setting(fmt.Sprint(i)); (err == nil) != (i%2 == 0) || (value == "set") != (err == nil) {
				t.Errorf("write %d gave %v and left %q", i, err, value)
			}
		})
	}
	all.Wait()
}

func readAudit(t *testing.T, s *Store, v View) (text string, records int) {
	size, err := s.AuditSize(v)
	p, verifier := make([]byte, size+1), audit.Verifier{OneAgent: v == AgentAudit(v.id)}
	n, readErr := (&AuditReader{store: s, view: v}).Read(p, 0)
	if err != nil || readErr != nil || int64(n) != size {
		t.Fatalf("read %d of %d bytes: %v, %v", n, size, err, readErr)
	}
	for line := range strings.Lines(string(p[:n])) {
		entry, err := audit.Parse(line)
		if records++; errors.Join(err, verifier.Add(entry)) != nil {
			t.Fatalf("%q doesn't verify", line)
		}
	}
	return string(p[:n]), records
}

func TestEachViewOfTheAuditReadsAsAFileAndVerifies(t *testing.T) {
	s := open(t)
	for i := range uint32(40) {
		record := audit.Actor{ID: i % 4, Owner: i % 2}.Record(strings.Repeat("é", int(i)), nil, nil)
		if s.Write(func(tx *Tx) error { return errors.Join(tx.Audit(record), os.ErrInvalid) }) == nil {
			t.Fatal("a write that is rolled back must fail, and leave no link behind")
		}
		mustWrite(t, s, func(tx *Tx) error { return tx.Audit(record) })
	}
	for view, want := range map[View]int{WholeAudit: 40, OwnerAudit(1): 20, AgentAudit(2): 10, AgentAudit(9): 0} {
		whole, records := readAudit(t, s, view)
		if records != want {
			t.Errorf("%v has %d records, want %d", view, records, want)
		}
		rapid.Check(t, func(t *rapid.T) {
			offset, p := rapid.IntRange(0, len(whole)).Draw(t, "offset"), make([]byte, rapid.IntRange(1, 900).Draw(t, "size"))
			if n, err := (&AuditReader{store: s, view: view}).Read(p, int64(offset)); err != nil || string(p[:n]) != whole[offset:min(len(whole), offset+len(p))] {
				t.Fatalf("read %q, %v", p[:n], err)
			}
		})
	}
}

func TestConversationFollowsParentsBackToItsContext(t *testing.T) {
	s := open(t)
	for _, turn := range []Turn{{N: 1, Since: 1}, {N: 2, Parent: 1, Since: 1}, {N: 3, Parent: 1, Since: 1}, {N: 4, Parent: 3, Since: 3}, {N: 5, Parent: 4, Since: 5}} {
		mustWrite(t, s, func(tx *Tx) error { return tx.PutTurn(1, turn) })
	}
	for head, want := range map[int][]int{2: {1, 2}, 3: {1, 3}, 4: {3, 4}, 5: {5}} {
		turns, err := s.Conversation(1, head)
		if err != nil || !slices.EqualFunc(turns, want, func(t Turn, n int) bool { return t.N == n }) {
			t.Errorf("head %d: %+v, %v", head, turns, err)
		}
	}
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	dir := t.TempDir()
	db, _ := sql.Open("sqlite", dir+"/dshfs.db")
	if _, err := db.Exec("PRAGMA user_version = 99"); errors.Join(err, db.Close()) != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "newer dshfs") {
		t.Errorf("got %v", err)
	}
}

// openReleased opens a copy of the state folder that testdata has of each released version.
func openReleased(t *testing.T, version string) *Store {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/"+version)); err != nil {
		t.Fatal(err)
	}
	s, err := Open(dir, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestVersion2OpensWhole(t *testing.T) {
	s := openReleased(t, "v2")
	turns, turnsErr := s.Conversation(1, 2)
	queued, queuedErr := s.QueuedTurns(1)
	if err := errors.Join(turnsErr, queuedErr); err != nil || len(turns) != 2 || turns[1].Output != "Two.\n" || len(queued) != 1 {
		t.Fatalf("%+v\n%+v\n%v", turns, queued, err)
	}
	if !strings.Contains(turns[0].Journal, "sys_file_list") || !strings.Contains(turns[0].Journal, `"outside"`) || turns[1].Journal != "" {
		t.Errorf("a turn with calls must count as having read outside text: %+v", turns)
	}
	if _, records := readAudit(t, s, WholeAudit); records != 4 {
		t.Errorf("%d records", records)
	}
}

func TestVersion1OpensWhole(t *testing.T) {
	s := openReleased(t, "v1")
	agents, agentsErr := s.Agents()
	turns, turnsErr := s.Conversation(1, 2)
	queued, queuedErr := s.QueuedTurns(1)
	policy, policyErr := s.Setting("sched_policy")
	if err := errors.Join(agentsErr, turnsErr, queuedErr, policyErr); err != nil {
		t.Fatal(err)
	}
	if len(agents) != 1 || !agents[0].Paused || agents[0].Tokens == 0 || len(turns) != 2 || turns[1].Output == "" || len(queued) != 1 || queued[0].Prompt != "Three." || policy != "2" {
		t.Errorf("%+v\n%+v\n%+v\n%s", agents, turns, queued, policy)
	}
	mustWrite(t, s, func(tx *Tx) error {
		return tx.Audit(audit.Actor{ID: 1, Owner: uint32(os.Getuid())}.Record("new", nil, nil))
	})
	if text, records := readAudit(t, s, WholeAudit); records != 4 || !strings.Contains(text, "AD=0x00000002 SYSCALL=sys_llm_think STATUS=FAILURE REASON=TOO_LONG") {
		t.Errorf("the audit, with that of a removed agent, is\n%s", text)
	}
}
