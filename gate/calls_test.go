package gate

import (
	"encoding/json"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine/grammar"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/sandbox"
)

func testPass(t testing.TB) *Pass {
	dir := t.TempDir()
	d := &adblob.Descriptor{Spec: adblob.Spec{Capabilities: []adblob.Capability{
		{Syscall: adblob.HTTPGet, Hosts: []string{"a.test:81", "*.b.test", "::1"}, Limits: map[string]uint64{adblob.MaxTimeoutMS: 250}},
		{Syscall: adblob.HTTPGet, Hosts: []string{"c.test:443"}, Params: []string{"url"}},
		{Syscall: adblob.FileRead, Paths: []string{dir + "/"}},
		{Syscall: adblob.FileList, Paths: []string{dir}},
		{Syscall: adblob.FileWrite, Paths: []string{dir + "/a+b"}},
		{Syscall: adblob.Exec, Commands: [][]string{{"git", "log", "*"}, {"ls", "-*", "**"}, {"date"}}},
		{Syscall: adblob.AgentAsk, Agents: []string{"helper", "team-*"}},
	}}}
	return New(&config.File{}, nil, nil).NewPass(admin, d, &Account{}, &sandbox.Meter{}, nil)
}

func TestWhatTheGrammarAllowsIsGranted(t *testing.T) {
	p := testPass(t)
	tools := p.Tools(t.Context())
	rapid.Check(t, func(t *rapid.T) {
		tool, g := rapid.SampledFrom(tools).Draw(t, "tool"), grammar.New()
		rule, text := g.JSON(rapid.SampledFrom(tool.Forms).Draw(t, "form")), ""
		for !rule.MayEnd() {
			if len(text) > 300 {
				t.Skip("it goes on and on")
			}
			var choices []string
			for _, more := range []string{g.Forced(rule), `"`, "}", "]", ",", "/", ".", ":", "%", "@", "-", "[", "s", "a", "h", "t", "0", "1", "2", "4", "é"} {
				if more != "" && g.After(rule, more) != nil {
					choices = append(choices, more)
				}
			}
			more := rapid.SampledFrom(choices).Draw(t, "more")
			text, rule = text+more, g.After(rule, more)
		}
		var arguments map[string]any
		if _, err := p.Check(tool.Name, text); err != nil || json.Unmarshal([]byte(text), &arguments) != nil {
			t.Fatalf("%s %s: %v", tool.Name, text, err)
		}
	})
}

func TestGlobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab.*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab.]{0,6}`).Draw(t, "text")
		if matchGlob(pattern, text) != regexp.MustCompile("^"+globRegexp(".*", pattern)+"$").MatchString(text) {
			t.Fail()
		}
	})
}

func TestAnApprovalWaitsADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all Approvals
		a, other := all.Ask(audit.Actor{}, 1, "", adblob.Exec, []string{"ls"}), all.Ask(audit.Actor{}, 1, "", adblob.Exec, []string{"rm"})
		_, err := a.Await(t.Context())
		if fault.KindOf(err) != fault.TimedOut || time.Since(a.Created) != 24*time.Hour || a.Approve(0) == nil || len(all.Waiting()) != 1 || other.ID == a.ID {
			t.Errorf("got %v after %v", err, time.Since(a.Created))
		}
	})
}
