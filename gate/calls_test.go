package gate

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate/sandbox"
)

func passWith(grants ...adblob.Capability) *Pass {
	d := &adblob.Descriptor{Spec: adblob.Spec{Capabilities: grants}}
	return New(&config.File{}, "", nil, nil).NewPass(admin, d, &Account{}, &sandbox.Meter{}, nil)
}

func TestGlobs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab.*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab.]{0,6}`).Draw(t, "text")
		if matchGlob(pattern, text) != regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$").MatchString(text) {
			t.Fail()
		}
	})
}

func TestAnApprovalWaitsADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all Approvals
		ask := func(argv ...string) *Approval {
			id := ApprovalID(audit.Actor{}, 1, "", adblob.Exec, argv)
			return all.Ask(audit.Actor{}, id, time.Now().Add(-time.Hour), 1, adblob.Exec, argv)
		}
		a, other := ask("ls"), ask("rm")
		_, err := a.Await(t.Context())
		if fault.KindOf(err) != fault.TimedOut || time.Since(a.Created) != 24*time.Hour || a.Approve(0) == nil || len(all.Waiting()) != 1 || other.ID == a.ID {
			t.Errorf("got %v after %v", err, time.Since(a.Created))
		}
	})
}
