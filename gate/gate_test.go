package gate

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/store"
)

func TestChecksComeInOrder(t *testing.T) {
	var spent Account
	spent.SetQuota(Quota{Tokens: 1})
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

func TestAClockThatWasSetBackDoesNotHoldAQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a Account
		a.SetQuota(Quota{Tokens: 1, Period: time.Hour})
		a.SetUsed(store.Used{Tokens: 1, Since: time.Now().AddDate(10, 0, 0).UnixNano()})
		if a.Check() == nil {
			t.Error("the jump gave back what was used")
		}
		if time.Sleep(time.Hour); a.Check() != nil {
			t.Error("the period did not end")
		}
	})
}

func TestQuotaStartsAgainEachPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a Account
		a.SetQuota(Quota{Tokens: 10, Period: time.Hour})
		a.SetUsed(store.Used{Since: time.Now().UnixNano()})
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
