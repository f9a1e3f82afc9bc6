package gate

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/plain"
)

// pieces are a vocabulary: an end, the bytes, and some tokens that span a call's form and its values.
var pieces = func() []string {
	all := []string{"<end>"}
	for b := range 256 {
		all = append(all, string([]byte{byte(b)}))
	}
	return append(all, "sys_", "file", "cat", "rm", `":`, ` "`, ` "/`, ` ["`, `",`, `"]`, `"}}`, `."`, `\"`, ">\n", "</")
}()

func firstToken(text string) (longest engine.Token) {
	for token, piece := range pieces {
		if strings.HasPrefix(text, piece) && (longest == 0 || len(piece) > len(pieces[longest])) {
			longest = engine.Token(token)
		}
	}
	return longest
}

type greedyTokenizer struct{}

func (greedyTokenizer) Tokenize(texts []string) ([][]engine.Token, error) {
	all := make([][]engine.Token, len(texts))
	for i, text := range texts {
		for text != "" {
			token := firstToken(text)
			all[i], text = append(all[i], token), text[len(pieces[token]):]
		}
	}
	return all, nil
}

// An intent is a call that a model means to make. Its arguments are keys and JSON values in turn.
type intent struct {
	name      string
	arguments [][2]string
}

func (in intent) object() string {
	var members []string
	for _, pair := range in.arguments {
		members = append(members, plain.Spaced(pair[0])+": "+pair[1])
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func (in intent) inTags() string {
	text := "<use=" + in.name + ">"
	for _, pair := range in.arguments {
		value := pair[1]
		_ = json.Unmarshal([]byte(value), &value)
		text += "<arg=" + pair[0] + ">\n" + value + "\n</arg>"
	}
	return text + "</use>"
}

var dialects = []struct {
	template string
	write    func(intent) string
}{
	{`<call>{"name": "{{ c.name }}", "arguments": {{ c.arguments | tojson }}}</call>`, func(in intent) string {
		return `<call>{"name": "` + in.name + `", "arguments": ` + in.object() + "}</call>"
	}},
	{"<use={{ c.name }}>{% for k, v in c.arguments.items() %}<arg={{ k }}>\n{{ v if v is string else v | tojson }}\n</arg>{% endfor %}</use>", intent.inTags},
}

var (
	somePaths    = []string{"/srv/notes", "/srv/notes/app.ini", "/etc/app.ini", "/srv/a b/é"}
	someWords    = []string{"rm", "cat", "report.txt", "-n", "*", "", `a "b" \ c`, "é\n", "],}"}
	someHosts    = []string{"a.test", "b.test:81", "x.a.test"}
	someAgents   = []string{"helper", "help", "team-1"}
	someSyscalls = []string{adblob.FileRead, adblob.FileList, adblob.FileWrite, adblob.Exec, adblob.HTTPGet, adblob.AgentAsk}
)

func someOf(t *rapid.T, items []string) []string {
	return rapid.SliceOfN(rapid.SampledFrom(items), 1, 3).Draw(t, "some")
}

func randomGrant(t *rapid.T) adblob.Capability {
	return adblob.Capability{
		Syscall: rapid.SampledFrom(someSyscalls).Draw(t, "syscall"),
		Paths:   someOf(t, somePaths), Hosts: someOf(t, someHosts), Agents: someOf(t, someAgents), Commands: [][]string{someOf(t, someWords)},
	}
}

func randomIntent(t *rapid.T) intent {
	one := func(items []string) string { return plain.Spaced(someOf(t, items)[0]) }
	values := map[string]string{
		"path": one(somePaths), "content": one(someWords), "argv": plain.Spaced(someOf(t, someWords)), "agent": one(someAgents), "prompt": one(someWords),
		"url": plain.Spaced("https://" + someOf(t, someHosts)[0] + "/a"), "timeout_ms": someOf(t, []string{"1", "250", "2.5", "99999999"})[0],
	}
	in := intent{name: rapid.SampledFrom(append(slices.Clone(someSyscalls), "cat", "sys_file", "sys_exec2")).Draw(t, "name")}
	if s := syscalls[in.name]; s != nil {
		for _, p := range rapid.Permutation(s.params).Draw(t, "order") {
			if p.required || rapid.Bool().Draw(t, "given") {
				in.arguments = append(in.arguments, [2]string{p.name, values[p.name]})
			}
		}
	}
	if rapid.IntRange(0, 5).Draw(t, "more") == 5 {
		in.arguments = append(in.arguments, [2]string{"mode", `"append"`})
	}
	return in
}

// sample has a model write what it wants. Where the grammar bars that, it takes any token that is allowed, as a real one does.
func sample(f *chat.Format, tools []chat.Tool, wanted string) (written string, calls []chat.Call) {
	context, _ := f.Encode(chat.Conversation{Tools: tools, Prompt: "p"})
	r := f.NewReply(context, chat.Demand{MostCalls: 8})
	r.Reasoning, r.Answer = func(string) {}, func(more string) { written += more }
	spelled := 0
	for next := r.Begin(); !r.Ended && spelled <= len(wanted); {
		for _, token := range next {
			spelled += len(pieces[token])
		}
		token := firstToken(wanted[min(spelled, len(wanted)):])
		for allowed := r.Veto(token); allowed != nil && !allowed.Has(token); {
			token = (token + 1) % engine.Token(len(pieces))
		}
		next = r.Next(token)
	}
	calls = r.Close().Calls
	return written, calls
}

func TestTheCallThatReachesTheGateIsTheOneThatWasMeant(t *testing.T) {
	for _, dialect := range dialects {
		template := "{{ tools | tojson if tools }}{% for m in messages %}{{ m.role }}\n{{ m.content }}{% for c in m.tool_calls or [] %}{% set c = c.function %}" +
			dialect.template + "{% endfor %}<end>{% endfor %}{% if add_generation_prompt %}assistant\n{% endif %}"
		ends := []engine.Token{0}
		f, err := chat.NewFormat(engine.Vocabulary{Template: template, Pieces: pieces, Control: ends, Ends: ends, BOS: -1}, greedyTokenizer{}, chat.Options{})
		if err != nil || f.CallFormat() != "template" {
			t.Fatal(dialect.template, err)
		}
		rapid.Check(t, func(r *rapid.T) {
			p := passWith(rapid.SliceOfN(rapid.Custom(randomGrant), 1, 4).Draw(r, "grants")...)
			tools, intents, wanted := p.Tools(t.Context(), 1<<15), rapid.SliceOfN(rapid.Custom(randomIntent), 1, 3).Draw(r, "intents"), ""
			for _, in := range intents {
				wanted += dialect.write(in)
			}
			written, calls := sample(f, tools, wanted)
			if written != wanted || len(calls) != len(intents) {
				r.Fatalf("wanted %s\nwrote %s\nread %q", wanted, written, calls)
			}
			for i, call := range calls {
				checkIsIntended(r, p, call, intents[i])
			}
		})
	}
}

func checkIsIntended(t *rapid.T, p *Pass, call chat.Call, in intent) {
	// Tags don't show a value's type, so that is known only for a tool that is granted.
	if call.Name != in.name || call.Arguments != in.object() && slices.Contains(p.granted(), in.name) {
		t.Fatalf("%s %s reached the gate as %q", in.name, in.object(), call)
	}
	checked, err := p.Check(call.Name, call.Arguments)
	if err != nil {
		return
	}
	run := maps.Collect(plain.Members([]byte(plain.Spaced(checked.Arguments()))))
	for _, pair := range in.arguments {
		if string(run[pair[0]]) != pair[1] {
			t.Fatalf("%s %s would run with %s", in.name, in.object(), run)
		}
	}
}
