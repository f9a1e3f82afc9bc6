package think_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/gate"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/model/modeltest"
	"github.com/dshfs/dshfs/store"
	"github.com/dshfs/dshfs/think"
)

func TestACallerWithoutAnAgentIsHeldToItsQuotaAndAudited(t *testing.T) {
	const prompt = "a b c d e" // It takes three tokens to read, and five to echo.
	m := modeltest.New()
	caller := gate.NewCaller(audit.Actor{Name: "program"}, store.Used{}, nil, gate.NewMetrics(prometheus.NewRegistry()))
	caller.Account.SetQuota(gate.Quota{Tokens: 13})
	context, _ := m.Prepare(chat.Conversation{Prompt: prompt})
	request := model.Request{Context: context, MaxTokens: 100, Text: func(string) {}}

	for _, want := range []struct {
		text, record string
		failure      fault.Kind
	}{
		{"a b c d e", "STATUS=SUCCESS VIA=api TOKENS_IN=8 TOKENS_OUT=5 ", ""},
		{"a b ", "REASON=QUOTA VIA=api TOKENS_IN=8 TOKENS_OUT=2 ", fault.Exhausted},
	} {
		th := think.Begin(caller, audit.Fields{}.Text("VIA", "api"))
		if err := th.PayForReading(m, model.Context{}, prompt); err != nil {
			t.Fatal(err)
		}
		result, err := th.Run(t.Context(), m.NewSeat(0), request)
		record := th.End(err, nil)
		if result.Remark != want.text || fault.KindOf(err) != want.failure || !strings.Contains(record.Text, want.record) {
			t.Errorf("got %q, %v and %s", result.Remark, err, record.Text)
		}
	}
}
