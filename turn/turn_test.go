package turn_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/agent/agenttest"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/model/modeltest"
	"github.com/dshfs/dshfs/turn"
)

const (
	mayRead         = "{syscall: sys_file_read, paths: [WORK]}"
	mayWrite        = "{syscall: sys_file_write, paths: [WORK]}"
	mayWriteIfAsked = "{syscall: sys_file_write, paths: [WORK], approve: true}"
)

var (
	say = modeltest.Say
	do  = modeltest.Do
)

func read(s *agenttest.System, name string) chat.Call {
	return modeltest.Call("sys_file_read", "path", filepath.Join(s.Work, name))
}

func write(s *agenttest.System, name, content string) chat.Call {
	return modeltest.Call("sys_file_write", "path", filepath.Join(s.Work, name), "content", content)
}

func putFile(s *agenttest.System, name, content string) {
	s.Must(os.WriteFile(filepath.Join(s.Work, name), []byte(content), 0o600))
}

func fileText(s *agenttest.System, name string) string {
	text, _ := os.ReadFile(filepath.Join(s.Work, name))
	return string(text)
}

// slowly returns an answer of ten tokens that takes ten seconds.
func slowly() modeltest.Reply {
	return modeltest.Reply{Text: "1 2 3 4 5 6 7 8 9 10", PerToken: time.Second}
}

// events returns the kinds of a trace's events.
func events(trace string) []string {
	var kinds []string
	for line := range strings.Lines(trace) {
		_, rest, _ := strings.Cut(line, `"event":"`)
		kind, _, _ := strings.Cut(rest, `"`)
		kinds = append(kinds, kind)
	}
	return kinds
}

func approve(s *agenttest.System) {
	s.Helper()
	synctest.Wait()
	waiting := s.Gate.Approvals.Waiting()
	s.Want(len(waiting), 1)
	s.Must(waiting[0].Approve(agenttest.User))
}

func TestATurnWithCallsIsTracedAuditedAndRemembered(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		putFile(s, "in", "text")
		s.Load("a", mayRead+","+mayWrite, "")
		s.Model.Script("copy", do(read(s, "in")), do(write(s, "out", "text")), say("Copied."))
		s.Want(s.MustAsk("a", "copy"), "Copied.")
		s.Want(fileText(s, "out"), "text")
		s.Want(events(s.Read("a", 1, agent.Trace)), "[think call result think call result think end]")
		s.WantIn(s.Read("a", 1, agent.Status), "ok\n", "steps 3\n", "calls 2\n", "effects 1\n", "output_tokens 3\n")
		s.Want(len(s.Audit("STATUS=SUCCESS")), 5)

		// The next turn's context is the same whether it comes from memory or from the store.
		s.MustAsk("a", "next")
		fromMemory := s.Model.Last().History[0]
		s.Restart()
		s.MustAsk("a", "next")
		s.Want(s.Model.Last().History[0], fromMemory)
		s.Want(fromMemory.Steps[0].Calls[0].Result, "text")
	})
}

func TestATurnThatActsAndThenFailsIsInTheNextContext(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("a", mayWrite, "")
		down := modeltest.Reply{Err: fault.New(fault.Failed, "the server is down")}
		s.Model.Script("only fail", down)
		s.Model.Script("write and fail", do(write(s, "out", "text")), down)
		s.MustAsk("a", "first")
		for _, prompt := range []string{"only fail", "write and fail"} {
			_, err := s.Ask("a", prompt)
			s.WantIn(err, "the server is down")
		}
		for range 2 {
			s.MustAsk("a", "what did you do?")
			history := s.Model.Last().History
			s.Want(history[0].Prompt, "first")
			s.WantIn(history[1], "write and fail", "Wrote 4 bytes", "ended without an answer: the server is down")
			s.Restart()
		}
	})
}

func TestACancelledTurnSaysWhichCallsWereNotRun(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("a", mayWriteIfAsked, "")
		s.Model.Script("write", do(write(s, "1", "x"), write(s, "2", "x"), write(s, "3", "x")))
		s.Submit("a", "write")
		approve(s)
		synctest.Wait()
		s.Must(s.Table.Agent("a").Cancel(1))
		s.MustAsk("a", "next")
		calls := s.Model.Last().History[0].Steps[0].Calls
		s.WantIn(calls[0].Result, "Wrote")
		s.WantIn(calls[1].Result, "cancelled")
		s.Want(strings.Contains(calls[1].Result, "taken effect"), false)
		s.WantIn(calls[2].Result, "not run")
	})
}

func TestACallThatIsCancelledHalfwayMayHaveTakenEffect(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("slow", "", "")
		s.Load("a", "{syscall: sys_agent_ask, agents: [slow]}", "")
		s.Model.Script("count", slowly())
		s.Model.Script("ask", do(modeltest.Call("sys_agent_ask", "agent", "slow", "prompt", "count")))
		s.Submit("a", "ask")
		synctest.Wait()
		s.Must(s.Table.Agent("a").Cancel(1))
		s.MustAsk("a", "next")
		s.WantIn(s.Model.Last().History, "may or may not have taken effect")
	})
}

func TestAChargeIsNeverOnDiskWithoutTheFactThatItIsPaid(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("a", "", "resources: {tokens: 1000}")
		s.Model.Script("count", slowly())
		s.Submit("a", "count")
		synctest.Wait()
		s.Table.Agent("a").StoreQuota()
		stored, err := s.Store.Events(s.Table.Agent("a").ID, 1)
		s.Must(err)
		s.WantIn(stored, "{paid ")
	})
}

func TestAStopDuringAThinkIsRecordedAndChargedOnce(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		prompt := "count\n" + strings.Repeat("abc", 1000)
		s.Model.Script("count", slowly())
		s.Load("undisturbed", "", "")
		s.MustAsk("undisturbed", prompt)

		s.Load("a", "", "")
		s.Submit("a", prompt)
		s.Submit("a", "queued")
		time.Sleep(4500 * time.Millisecond)
		s.Restart()
		s.Must(s.Table.Agent("a").Cancel(2))
		s.Want(s.Read("a", 1, agent.Output), slowly().Text+"\n")

		s.Want(s.Used("a", "tokens"), s.Used("undisturbed", "tokens")+4)
		s.WantIn(s.Read("a", 1, agent.Status), "output_tokens 10\n")
		stopped := s.Audit("REASON=KILLED")
		s.Want(len(stopped), 1)
		s.WantIn(stopped[0], "TURN=1", "TOKENS_OUT=4")
	})
}

func TestAnApprovalWaitsThroughARestartAndNoCallIsRepeated(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("a", mayWriteIfAsked, "")
		s.Model.Script("write", do(write(s, "1", "x"), write(s, "2", "x")), say("Done."))
		s.Submit("a", "write")
		approve(s)
		synctest.Wait()
		before := s.Gate.Approvals.Waiting()[0]

		time.Sleep(time.Hour)
		s.Restart()
		s.Want(s.Gate.Approvals.Find(before.ID).Request, before.Request) // It is there at once, with the same expiry.
		approve(s)
		s.Want(s.Read("a", 1, agent.Output), "Done.\n")
		s.Want(len(s.Audit("SYSCALL=sys_file_write")), 2)
		s.WantIn(events(s.Read("a", 1, agent.Trace)), "result call approval resumed result")
	})
}

func TestAWriteIsRefusedIfTheFileChangedWhileTheDaemonWasDown(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		putFile(s, "file", "first")
		s.Load("a", mayRead+","+mayWrite, "")
		late := do(write(s, "file", "the agent's"))
		late.PerToken = time.Minute
		s.Model.Script("edit", do(read(s, "file")), late, say("Done."))
		s.Submit("a", "edit")
		synctest.Wait()
		s.Stop()
		putFile(s, "file", "a person's")
		s.Start()
		s.WantIn(s.Read("a", 1, agent.Trace), "somebody has changed")
		s.Want(fileText(s, "file"), "a person's")
	})
}

func TestAStopDuringACallWithEffectsInterruptsTheTurn(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("slow", "", "")
		s.Load("a", "{syscall: sys_agent_ask, agents: [slow]}", "")
		s.Model.Script("count", slowly())
		s.Model.Script("ask", do(modeltest.Call("sys_agent_ask", "agent", "slow", "prompt", "count")), say("Done."))
		s.Submit("a", "ask")
		synctest.Wait()
		for range 2 {
			s.Restart()
			s.WantIn(s.Read("a", 1, agent.Status), "interrupted\n", "which is not repeated")
		}
		s.Want(s.Table.Agent("slow").Turns(), 1)
		s.Want(len(s.Audit("REASON=INTERRUPTED")), 1)
		s.MustAsk("a", "next")
		s.WantIn(s.Model.Last().History, "may or may not have taken effect")
	})
}

func TestATurnEndsAtItsLimits(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Model.Script("count", slowly())
		s.Load("hurried", "", "resources: {turn_timeout_ms: 2500}")
		answer, err := s.Ask("hurried", "count")
		s.Want(answer, "1 2 ")
		s.Want(fault.KindOf(err), fault.TimedOut)

		s.Load("poor", "", "resources: {tokens: 5}")
		answer, err = s.Ask("poor", "count")
		s.Want(answer, "1 2 3 ")
		s.Want(fault.KindOf(err), fault.Exhausted)

		putFile(s, "file", "text")
		s.Model.Script("read", do(read(s, "file")))
		s.Load("brief", mayRead, "resources: {max_steps: 2}")
		_, err = s.Ask("brief", "read")
		s.WantIn(err, "raise max_steps")
		s.WantIn(s.Model.Last().Steps, turn.LastNote)

		s.Load("stuck", mayRead, "")
		_, err = s.Ask("stuck", "read")
		s.WantIn(err, "kept repeating")
		s.WantIn(s.Model.Last().Steps[1], "You have made this call before")
		s.Want(strings.Contains(s.Read("stuck", 1, agent.Trace), "You have made"), false)
	})
}

func TestAnAnswerThatMissesItsSchemaIsSentBackTwiceAtMost(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("a", "", "output_schema: {type: object, properties: {n: {type: integer}}, required: [n]}")
		s.Model.Script("soon", say("four"), say("```json\n{\"n\": 4}\n```"))
		s.Want(s.MustAsk("a", "soon"), `{"n": 4}`)
		s.Model.Script("never", say("four"))
		answer, err := s.Ask("a", "never")
		s.Want(answer, "")
		s.WantIn(err, "doesn't fit output_schema")
		s.Want(events(s.Read("a", 2, agent.Trace)), "[think remark sent_back think remark sent_back think remark end]")
	})
}

func TestAFailedCallWithEffectsStopsTheRestOfItsStep(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("a", mayWrite, "")
		outside := modeltest.Call("sys_file_write", "path", filepath.Join(s.TempDir(), "file"), "content", "x")
		s.Model.Script("write", do(write(s, "1", "x"), outside, write(s, "3", "x")), say("Done."))
		s.MustAsk("a", "write")
		s.Want(fmt.Sprint(fileText(s, "1"), ",", fileText(s, "3")), "x,")
		s.WantIn(s.Model.Last().Steps[0].Calls[2].Result, "since call 2 before it did not succeed")
	})
}

func TestAFullDiskStopsEffectsButNotATurnThatOutlastsIt(t *testing.T) {
	agenttest.Run(t, func(s *agenttest.System) {
		s.Load("a", mayRead+","+mayWrite, "")
		putFile(s, "in", "text")
		late := do(write(s, "out", "text"))
		late.PerToken = time.Minute
		s.Model.Script("copy", do(read(s, "in")), late, say("Done."))
		free := s.FillDisk()
		s.Submit("a", "copy")
		free()
		s.Want(s.Read("a", 1, agent.Output), "Done.\n")
		s.Want(len(s.Audit("STATUS=SUCCESS")), 5)

		s.Model.Script("write", do(write(s, "unrecorded", "text")), say("Done."))
		s.FillDisk()
		_, err := s.Ask("a", "write")
		s.WantIn(err, "the disk is full")
		s.Want(fileText(s, "unrecorded"), "")
	})
}
