package turn

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/learn"
)

// knowledge is what a turn's facts add up to.
type knowledge struct {
	steps        []step
	droppedSteps int  // the oldest, for which the context has no room
	paid         bool // for the prompt or, once there are steps, for the newest results
	seenCalls    map[chat.Call]bool

	lastCall  callMade
	approvals map[string]time.Time // when each was first asked for, by its id

	calls, effects int
	acted          bool                // Some call has run, so the next turn has to know of this one.
	running        map[int]effectBegun // by the calls' numbers
	files          gate.Versions       // that it may write, as it saw them
	cpuNS          int64

	suggestion string
	rejections int
	troubles   []string
	answerEcho chat.Echo
	evidence   Evidence
	totals
}

// A step is a reply that was not the answer, with what has come of it.
type step struct {
	chat.Step
	repeats  map[int]bool // the places of calls that were made before, with the same result
	halted   int          // the number of the call whose failure stops the rest, or 0
	last     bool         // No more calls may follow it.
	cutBytes int          // to which its texts are cut in the context, or 0
	shown    *chat.Step   // as the context has it; nil until that is needed
}

func (k *knowledge) newestStep() *step { return &k.steps[len(k.steps)-1] }

// A fact is an event that changes what a turn knows. Its kind and its JSON names are a stored format.
type fact interface {
	kind() string
	apply(*knowledge)
}

// A tracedFact is a line of the trace too, so that its text is stored once.
type tracedFact interface{ details() []any }

// factReaders has a reader for each kind of fact. A new kind needs a type and an entry here.
var factReaders = readersOf(
	reader[reminded], reader[readUntrusted], reader[paid], reader[thought], reader[stepWritten],
	reader[callMade], reader[approvalAsked], reader[effectBegun], reader[effectEnded], reader[result], reader[halted], reader[lastStep],
	reader[filesSeen], reader[cpuUsed], reader[outage], reader[rejected], reader[Setback],
	reader[stepsCut], reader[stepsDropped], reader[trouble], reader[answerEchoed],
)

type factReader = func(line string) (fact, error)

func reader[F fact](line string) (fact, error) {
	var f F
	err := json.Unmarshal([]byte(line), &f)
	return f, err
}

func readersOf(readers ...factReader) map[string]factReader {
	byKind := map[string]factReader{}
	for _, read := range readers {
		empty, _ := read("{}")
		byKind[empty.kind()] = read
	}
	return byKind
}

// reminded is what follows the prompt in the context.
type reminded struct {
	Lessons    []learn.Used `json:"lessons"`
	Suggestion string       `json:"suggestion"`
}

func (reminded) kind() string { return "reminded" }

func (f reminded) apply(k *knowledge) {
	k.evidence.Lessons = f.Lessons
	k.suggestion = f.Suggestion
}

// readUntrusted says that untrusted text has come into the context. Only the first source is kept.
type readUntrusted struct {
	Source string `json:"source"`
}

func (readUntrusted) kind() string { return "untrusted" }

func (f readUntrusted) apply(k *knowledge) {
	if k.evidence.Untrusted == "" {
		k.evidence.Untrusted = f.Source
	}
}

// paid says that all of the context has been charged, so that a restart doesn't charge it again.
type paid struct{}

func (paid) kind() string       { return "paid" }
func (paid) apply(k *knowledge) { k.paid = true }

// stepWritten is a reply that has calls, or that is sent back.
type stepWritten struct{ chat.Step }

func (stepWritten) kind() string { return "step" }

func (f stepWritten) apply(k *knowledge) {
	f.Calls = slices.Clone(f.Calls) // Their results are filled in.
	k.steps = append(k.steps, step{Step: f.Step})
	k.calls += len(f.Calls)
	k.paid = false
}

// callMade says that one of the newest step's calls has come to the gate.
type callMade struct {
	Step    int `json:"step"`
	Call    int `json:"call"`
	written chat.Call
}

func (callMade) kind() string         { return "call" }
func (f callMade) apply(k *knowledge) { k.lastCall = f }

func (f callMade) details() []any {
	var arguments any = f.written.Arguments
	if json.Valid([]byte(f.written.Arguments)) {
		arguments = json.RawMessage(f.written.Arguments)
	}
	return []any{"step", f.Step, "call", f.Call, "syscall", f.written.Name, "arguments", arguments}
}

// approvalAsked keeps a restart from putting off an approval's expiry.
type approvalAsked struct {
	Time    time.Time `json:"time"` // as each line of the trace has it
	ID      string    `json:"id"`
	Syscall string    `json:"syscall"`
}

func (approvalAsked) kind() string     { return "approval" }
func (f approvalAsked) details() []any { return []any{"id", f.ID, "syscall", f.Syscall} }

func (f approvalAsked) apply(k *knowledge) {
	if k.approvals == nil {
		k.approvals = map[string]time.Time{}
	}
	k.approvals[f.ID] = f.Time
}

// checkCall stands for the descriptor's check among the numbers of a step's calls, which count from 1.
const checkCall = 0

// effectBegun is on disk before a call with effects runs. Without its effectEnded, the call may or may not have happened.
type effectBegun struct {
	Call    int    `json:"call"`
	Syscall string `json:"syscall,omitempty"` // as the audit names it
	Fields  string `json:"fields"`
}

func (effectBegun) kind() string { return "effect_begun" }

func (f effectBegun) apply(k *knowledge) {
	if k.running == nil {
		k.running = map[int]effectBegun{}
	}
	k.running[f.Call] = f
	if f.Call != checkCall {
		k.effects++
		k.acted = true
	}
}

type effectEnded struct {
	Call int `json:"call"`
}

func (effectEnded) kind() string         { return "effect_ended" }
func (f effectEnded) apply(k *knowledge) { delete(k.running, f.Call) }

// result is what one of the newest step's calls gave.
type result struct {
	Step    int    `json:"step"`
	Call    int    `json:"call"`
	Syscall string `json:"syscall"`
	Status  string `json:"status"` // statusOK, or an errno
	Text    string `json:"text"`
}

const statusOK = "ok"

func (result) kind() string { return "result" }

func (f result) details() []any {
	return []any{"step", f.Step, "call", f.Call, "syscall", f.Syscall, "status", f.Status, "text", f.Text}
}

func (f result) apply(k *knowledge) {
	s := k.newestStep()
	call := &s.Calls[f.Call-1]
	call.Result = f.Text
	s.shown = nil
	k.acted = k.acted || f.Status == statusOK

	if k.seenCalls == nil {
		k.seenCalls = map[chat.Call]bool{}
	}
	if s.repeats == nil {
		s.repeats = map[int]bool{}
	}
	if k.seenCalls[*call] {
		s.repeats[f.Call-1] = true
	}
	k.seenCalls[*call] = true
}

// halted says that a call with effects did not succeed, so the rest of its step are not run.
type halted struct {
	Call int `json:"call"`
}

func (halted) kind() string { return "halted" }

func (f halted) apply(k *knowledge) {
	if s := k.newestStep(); s.halted == 0 {
		s.halted = f.Call
	}
}

// lastStep says that the model has to answer after the newest step.
type lastStep struct{}

func (lastStep) kind() string   { return "last_step" }
func (lastStep) details() []any { return nil }

func (lastStep) apply(k *knowledge) {
	s := k.newestStep()
	s.last = true
	s.shown = nil
}

// filesSeen has the versions that are new since the last such fact.
type filesSeen struct {
	Versions gate.Versions `json:"versions"`
}

func (filesSeen) kind() string { return "files_seen" }

func (f filesSeen) apply(k *knowledge) {
	if k.files == nil {
		k.files = gate.Versions{}
	}
	maps.Copy(k.files, f.Versions)
}

// cpuUsed is the time that all of the turn's commands have had so far.
type cpuUsed struct {
	NS int64 `json:"ns"`
}

func (cpuUsed) kind() string         { return "cpu_used" }
func (f cpuUsed) apply(k *knowledge) { k.cpuNS = max(k.cpuNS, f.NS) }

// outage says that something failed that was not the model's doing.
type outage struct{}

func (outage) kind() string       { return "outage" }
func (outage) apply(k *knowledge) { k.evidence.Outage = true }

// trouble says why some granted tools are missing.
type trouble struct {
	Text string `json:"text"`
}

func (trouble) kind() string         { return "trouble" }
func (f trouble) details() []any     { return []any{"text", f.Text} }
func (f trouble) apply(k *knowledge) { k.troubles = append(k.troubles, f.Text) }

// answerEchoed is what a server wants back with the answer.
type answerEchoed struct{ chat.Echo }

func (answerEchoed) kind() string         { return "answer_echo" }
func (f answerEchoed) apply(k *knowledge) { k.answerEcho = f.Echo }

// rejected says how many answers the check has failed.
type rejected struct {
	Times int `json:"times"`
}

func (rejected) kind() string         { return "rejected" }
func (f rejected) apply(k *knowledge) { k.rejections = f.Times }

// stepsCut shortens some steps in the context, from one place up to another. The record keeps them whole.
type stepsCut struct {
	From  int `json:"from"`
	To    int `json:"to"`
	Bytes int `json:"bytes"`
}

func (stepsCut) kind() string { return "steps_cut" }

func (f stepsCut) apply(k *knowledge) {
	for i := f.From; i < f.To; i++ {
		if s := &k.steps[i]; !s.isCutTo(f.Bytes) {
			s.cutBytes = f.Bytes
			s.shown = nil
		}
	}
}

func (s *step) isCutTo(bytes int) bool { return s.cutBytes != 0 && s.cutBytes <= bytes }

// stepsDropped leaves so many of the oldest steps out of the context.
type stepsDropped struct {
	Steps int `json:"steps"`
}

func (stepsDropped) kind() string         { return "steps_dropped" }
func (f stepsDropped) apply(k *knowledge) { k.droppedSteps = f.Steps }
