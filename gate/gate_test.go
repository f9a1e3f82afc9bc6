package gate

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
)

func TestChecksComeInOrder(t *testing.T) {
	var spent Account
	spent.SetLimits(adblob.Resources{Tokens: 1})
	_ = spent.Spend(1)
	granted := &adblob.Descriptor{Spec: adblob.Spec{Capabilities: []adblob.Capability{
		{Syscall: adblob.Think, Limits: map[string]uint64{adblob.MaxPromptLen: 3}}, {Syscall: adblob.Think},
	}}}
	for _, c := range []struct {
		d       *adblob.Descriptor
		account *Account
		prompt  string
		want    fault.Kind
	}{
		{&adblob.Descriptor{}, &spent, "long", fault.Denied},
		{granted, &spent, "long", fault.TooLong},
		{granted, &spent, "\xff", fault.Invalid},
		{granted, &spent, "a\x00", fault.Invalid},
		{granted, &spent, "ok", fault.Exhausted},
		{granted, &Account{}, "ok", ""},
	} {
		if _, err := CheckThink(c.d, c.account, c.prompt); fault.KindOf(err) != c.want {
			t.Errorf("%q: got %v, want %s", c.prompt, err, c.want)
		}
	}
}

func TestQuotaStartsAgainEachPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a Account
		a.SetLimits(adblob.Resources{Tokens: 10, Period: "1h"})
		a.SetBalance(Balance{Since: time.Now()})
		for range 2 {
			if first, second := a.Spend(10), a.Spend(1); first != nil || second == nil || a.SpentForGood() {
				t.Fatalf("got %v and then %v", first, second)
			}
			if time.Sleep(59 * time.Minute); a.Check() == nil {
				t.Fatal("it started again too soon")
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestNoTextCanForgeARecord(t *testing.T) {
	line := Record(0x1a2b, "sys_x", errors.New("x\n[0] AD=1"), Field{"A", "\x1b[2J"}, Field{"B", "STATUS=SUCCESS"}, Field{"C", 7})
	want := `] AD=0x00001a2b SYSCALL=sys_x STATUS=FAILURE REASON=ENGINE A="\x1b[2J" B="STATUS=SUCCESS" C=7 ERROR="x\n[0] AD=1"` + "\n"
	if !strings.HasSuffix(line, want) || len(line) != 1+len(TimeFormat)+len(want) {
		t.Errorf("got %s", line)
	}
}
