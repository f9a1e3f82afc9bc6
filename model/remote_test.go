package model

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
	"github.com/dshfs/dshfs/sched"
	"github.com/dshfs/dshfs/schema"
)

// A standIn is a model server on loopback, and a Remote that uses it.
type standIn struct {
	*testing.T
	*Remote

	mu       sync.Mutex
	requests []string
	header   http.Header
}

func serve(t *testing.T, m config.Model, reply func(w http.ResponseWriter, request string)) *standIn {
	s := &standIn{T: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.requests, s.header = append(s.requests, string(body)), r.Header
		s.mu.Unlock()
		w.Header().Set("Retry-After", "0")
		reply(w, string(body))
	}))
	t.Cleanup(server.Close)
	m.Ref = server.URL + "/v1#m"
	var err error
	if s.Remote, err = NewRemote(m); err != nil {
		t.Fatal(err)
	}
	s.Tune(sched.Tuning{Quantum: time.Second, Patience: 30 * time.Second})
	return s
}

func streaming(t *testing.T, stream string) *standIn {
	return serve(t, config.Model{}, func(w http.ResponseWriter, _ string) { _, _ = io.WriteString(w, stream) })
}

// think also returns the text that readers got.
func (s *standIn) think(r Request) (result Result, streamed string, err error) {
	if r.Text == nil {
		r.Text = func(text string) { streamed += text }
	}
	r.MaxTokens, r.Reasoning, r.Spend = 4000, func(string) {}, func(int) error { return nil }
	result, err = s.NewSeat(0).Think(s.Context(), r)
	return result, streamed, err
}

func (s *standIn) last() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[len(s.requests)-1]
}

// deltas returns a stream of those, and its end.
func deltas(each ...string) (stream string) {
	for _, delta := range each {
		stream += `data: {"choices": [{"delta": ` + delta + "}]}\n\n"
	}
	return stream + `data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}` + "\n\ndata: [DONE]\n\n"
}

func content(texts ...string) string {
	for i, text := range texts {
		texts[i] = `{"content": ` + plain.Spaced(text) + "}"
	}
	return deltas(texts...)
}

func withTools() Request {
	parameters, _ := schema.Read([]byte(`{"type": "object", "properties": {"n": {"type": "integer", "exclusiveMinimum": 0}}}`))
	r := Request{Demand: chat.Demand{MostCalls: 8}}
	r.Conversation = chat.Conversation{System: "Be kind.", Prompt: "Hello.", Tools: []chat.Tool{{Name: "f", Parameters: parameters}}}
	return r
}

func TestDialectsOfTheStream(t *testing.T) {
	const hi, stop = `{"choices": [{"delta": {"content": "Hi."}}]}`, `{"choices": [{"finish_reason": "stop"}]}`
	for name, stream := range map[string]string{
		"pings":                "data:\n\n: keep-alive\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\ndata: ping\n\n" + content("Hi."),
		"Azure's empty chunk":  `data: {"id": "", "choices": [], "prompt_filter_results": []}` + "\n\n" + content("Hi."),
		"a mark and CRLF":      "\uFEFF" + strings.ReplaceAll(content("Hi."), "\n", "\r\n"),
		"no blank lines":       "data:" + hi + "\ndata:" + stop + "\ndata: [DONE]",
		"no DONE":              "data: " + hi + "\n\ndata: " + stop,
		"no finish":            "data: " + hi + "\n\ndata: [DONE]\n\n",
		"nulls":                `data: {"error": null, "usage": null, "choices": [{"delta": {"content": null, "tool_calls": null}}]}` + "\n\n" + content("Hi."),
		"another finish":       "data: " + hi + "\n\ndata: " + strings.Replace(stop, "stop", "end_turn", 1) + "\n\n",
		"Mistral's parts":      deltas(`{"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]}`, `{"content": [{"text": "Hi."}]}`),
		"all again at the end": "data: " + hi + "\n\ndata: " + strings.Replace(hi, "delta", "message", 1) + "\n\ndata: [DONE]\n\n",
		"no stream":            "\n\n" + `{"choices": [{"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}]}`,
	} {
		if result, streamed, err := streaming(t, stream).think(Request{}); err != nil || streamed != "Hi." || !result.Ended {
			t.Errorf("%s: %+v, %v", name, result, err)
		}
	}
	for want, stream := range map[string]string{
		"fell over":      "data: " + hi + "\n\ndata: {\"error\": {\"object\": \"error\", \"message\": \"fell over\"}}\n\ndata: [DONE]\n\n",
		"overloaded":     "event: error\ndata: {\"message\": \"overloaded\"}\n\n",
		"ended before":   "data: " + hi + "\n\n",
		"not JSON":       "data: " + hi[:20],
		"content_filter": "data: " + strings.Replace(stop, "stop", "content_filter", 1) + "\n\n",
	} {
		if _, _, err := streaming(t, stream).think(Request{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDialectsOfCalls(t *testing.T) {
	call := func(fields, name, arguments string) string {
		return fmt.Sprintf(`{"tool_calls": [{%s "function": {"name": %q, "arguments": %s}}]}`, fields, name, arguments)
	}
	const one, two = `"{\"n\": 1}"`, `"{\"n\": 2}"`
	for name, stream := range map[string]string{
		"interleaved": deltas(call(`"index": 0, "id": "a",`, "f", `""`), call(`"index": 1, "id": "b",`, "f", `"{\"n\""`),
			call(`"index": 0,`, "", one), call(`"index": 1,`, "", `": 2}"`)),
		"Gemini's":           deltas(call(`"id": "",`, "f", one), call(`"id": "",`, "f", two)),
		"one index":          deltas(call(`"index": 0, "id": "a",`, "f", one), call(`"index": 0, "id": "b",`, "f", two)),
		"the name each time": deltas(call(`"index": 0,`, "f", `"{\"n\": "`), call(`"index": 0,`, "f", `"1}"`), call(`"index": 1,`, "f", two)),
		"sent twice":         deltas(call(`"index": 0, "id": "a",`, "f", one), call(`"index": 0, "id": "a",`, "f", one), call(`"index": 1,`, "f", two)),
		"empty at first":     deltas(call(`"id": "a",`, "f", `"{}"`), call(`"id": "a",`, "f", one), call(`"id": "b",`, "f", two)),
		"in the reasoning":   deltas(`{"reasoning_content": ` + plain.Spaced("So.\n[TOOL_CALLS]f[ARGS]{\"n\": 1}[TOOL_CALLS]f[ARGS]{\"n\": 2}") + "}"),
		"objects":            deltas(call(`"index": 0,`, "f", `{"n": 1}`), call(`"index": 1,`, "f", `{"n": 2}`)),
	} {
		result, _, err := streaming(t, stream).think(withTools())
		if got := fmt.Sprint(result.Calls); err != nil || got != `[{f {"n": 1} } {f {"n": 2} }]` {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
	for _, stream := range []string{
		`data: {"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]}`,
		strings.Replace(deltas(call(`"index": 0,`, "f", `""`)), `"stop"`, `"length"`, 1),
	} {
		if result, _, err := streaming(t, stream).think(withTools()); err != nil || !result.Unreadable || result.Calls != nil {
			t.Errorf("%+v, %v", result, err)
		}
	}
}

func TestAStreamThatIsHeldOpenEndsAtItsMark(t *testing.T) {
	over := make(chan struct{})
	defer close(over)
	s := serve(t, config.Model{}, func(w http.ResponseWriter, _ string) {
		_, _ = io.WriteString(w, content("Hi."))
		w.(http.Flusher).Flush()
		<-over
	})
	if result, _, err := s.think(Request{}); err != nil || !result.Ended {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestOneSchemaThatIsRefusedChangesNoOthersRequests(t *testing.T) {
	s := serve(t, config.Model{}, func(w http.ResponseWriter, request string) {
		if strings.Contains(request, "odd") {
			http.Error(w, openAIError("Invalid schema for response_format"), http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, content("1"))
	})
	for _, title := range []string{"odd", "odd", "usual"} {
		var r Request
		r.Schema, _ = schema.Read([]byte(`{"title": "` + title + `"}`))
		_, _, _ = s.think(r)
	}
	if len(s.requests) != 4 || !strings.Contains(s.last(), "response_format") {
		t.Error(s.requests)
	}
}

func TestWhatCameWithAMessageGoesBackToItsServerAlone(t *testing.T) {
	s := streaming(t, deltas(
		`{"role": "assistant", "reasoning_content": "So, "}`, `{"reasoning_content": "so, "}`, `{"reasoning_content": "so, "}`,
		`{"reasoning_details": [{"type": "reasoning.text", "text": "a", "format": "v1", "index": 0}]}`,
		`{"reasoning_details": [{"type": "reasoning.text", "text": "b", "format": "v1", "index": 0, "signature": "s"}]}`,
		`{"reasoning_details": [{"type": "reasoning.encrypted", "data": "x", "index": 0}, {"type": "reasoning.encrypted", "data": "y", "index": 0}]}`,
		`{"tool_calls": [{"id": "f:0", "extra_content": {"google": {"thought_signature": "sig"}}, "function": {"name": "f", "arguments": "{}"}}]}`,
	))
	r := withTools()
	result, _, _ := s.think(r)
	stored, _ := json.Marshal(result.Step)
	r.Steps = make([]chat.Step, 2) // The second has an id that is taken.
	_, _ = json.Unmarshal(stored, &r.Steps[0]), json.Unmarshal(stored, &r.Steps[1])
	_, _, _ = s.think(r)
	other := streaming(t, content("Hi."))
	_, _, _ = other.think(r)
	for _, want := range []string{
		`"reasoning_content":"So, so, so, "`,
		`"reasoning_details":[{"format":"v1","index":0,"signature":"s","text":"ab","type":"reasoning.text"},{"data":"x",`,
		`"extra_content":{"google":{"thought_signature":"sig"}}`, `"id":"f:0"`, `"tool_call_id":"f:0"`,
	} {
		if !strings.Contains(s.last(), want) || strings.Contains(other.last(), want) {
			t.Errorf("%s:\n%s\n%s", want, s.last(), other.last())
		}
	}
	if !strings.Contains(s.last(), `"tool_call_id":"call00001"`) {
		t.Error(s.last())
	}
}

func openAIError(message string) string {
	return `{"error": {"message": ` + plain.Spaced(message) + "}}"
}

func geminiError(message string) string { return "[" + openAIError(message) + "]" }

// The messages are those that each server's source has, or that its users have reported.
var refusals = []struct {
	server, body string
	status       int
	while, until string // It is refused while the request has the one, and lacks the other.
}{
	{"OpenAI", openAIError("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
		400, `"max_tokens"`, ""},
	{"OpenAI", openAIError("Unsupported value: 'temperature' does not support 0.2 with this model. Only the default (1) value is supported."),
		400, "temperature", ""},
	{"OpenAI", openAIError("Unknown parameter: 'chat_template_kwargs'."), 400, "chat_template_kwargs", ""},
	{"OpenAI", openAIError("Unsupported value: 'reasoning_effort' does not support 'none' with this model. Supported values are: 'minimal', 'low'."),
		400, "", `"reasoning_effort":"low"`},
	{"OpenAI", openAIError("Function tools with reasoning_effort are not supported for gpt-5.4 in /v1/chat/completions."),
		400, "reasoning_effort", ""},
	{"Anthropic", openAIError("`temperature` and `top_p` cannot both be specified for this model. Please use only one."), 400, "top_p", ""},
	{"Anthropic", openAIError(`tool_choice: type "tool" and "any" are not supported for this model.`), 400, "tool_choice", ""},
	{"Gemini", geminiError(`Invalid JSON payload received. Unknown name "seed": Cannot find field.`), 400, `"seed"`, ""},
	{"Gemini", geminiError(`Unknown name "exclusiveMinimum" at 'tools[0].function_declarations[0].parameters': Cannot find field.`),
		400, `"exclusiveMinimum"`, ""},
	{"Gemini", geminiError("Developer instruction is not enabled for models/gemma-3-27b-it"), 400, "", `"Be kind.\n\nHello."`},
	{"Gemini", geminiError("Function call is missing a thought_signature in functionCall parts."), 400, "", "thought_signature"},
	{"DeepSeek", openAIError("The `reasoning_content` in the thinking mode must be passed back to the API."), 400, "", "reasoning_content"},
	{"DeepSeek", openAIError("Thinking mode does not support this tool_choice"), 400, "tool_choice", ""},
	{"Kimi", openAIError("invalid temperature: only 1 is allowed for this model"), 400, "temperature", ""},
	{"OpenRouter", openAIError("No endpoints found that support the provided 'tool_choice' value."), 404, "tool_choice", ""},
	{"OpenRouter", openAIError("Reasoning is mandatory for this endpoint and cannot be disabled."), 400, `"none"`, ""},
	{"OpenRouter", `{"error": {"message": "Provider returned error", "metadata": {"raw": ` + plain.Spaced(openAIError("top_k: unknown")) + "}}}",
		400, "top_k", ""},
	{"vLLM", openAIError("The min_p and logit_bias sampling parameters are not yet supported with speculative decoding."), 400, "min_p", ""},
	{"vLLM", openAIError("Harmony does not support reasoning_effort='none'"), 400, `"none"`, ""},
	{"SGLang", `{"object": "error", "message": "Tool 0 function has invalid 'parameters' schema"}`, 400, `"exclusiveMinimum"`, ""},
	{"Ollama", openAIError(`"m" does not support thinking`), 400, "reasoning_effort", ""},
	{"Mistral", `{"message": {"detail": [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted", "input": "temperature"}]}}`,
		422, "stream_options", ""},
	{"Groq", openAIError("'messages.2' : for 'role:assistant' the following must be satisfied[('messages.2' : property 'channel' is unsupported)]"),
		400, "channel", ""},
}

func TestARefusedRequestIsAdaptedOnceAndThatIsRemembered(t *testing.T) {
	for _, c := range refusals {
		s := serve(t, config.Model{}, func(w http.ResponseWriter, request string) {
			if strings.Contains(request, c.while) && (c.until == "" || !strings.Contains(request, c.until)) {
				http.Error(w, c.body, c.status)
				return
			}
			_, _ = io.WriteString(w, content("Hi."))
		})
		r := withTools()
		r.MustCall, r.NoReasoning = true, true
		r.Sampling = adblob.Sampling{Temperature: new(0.2), TopP: new(0.9), TopK: new(9), MinP: new(0.1), Seed: new(1)}
		r.Steps = []chat.Step{{Calls: []chat.Call{{Name: "f"}}, Echo: chat.Echo{Server: s.id(), Message: []byte(`{"channel": "x"}`)}}}
		first, _, err := s.think(r)
		second, _, _ := s.think(r)
		if err != nil || len(first.Adapted) != 1 || second.Adapted != nil || second.Remark != "Hi." || len(s.requests) != 3 {
			t.Errorf("%s, %s: adapted %q in %d requests, %v", c.server, c.body, first.Adapted, len(s.requests), err)
		}
	}
}

func TestToolsAreSentWithoutReasoningToAServerThatInsists(t *testing.T) {
	s := serve(t, config.Model{}, func(w http.ResponseWriter, request string) {
		if strings.Contains(request, "tools") && !strings.Contains(request, `"reasoning_effort":"none"`) {
			http.Error(w, openAIError("To use function tools, use /v1/responses or set reasoning_effort to 'none'."), http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, content("Hi."))
	})
	_, _, err := s.think(withTools())
	if _, _, _ = s.think(Request{}); err != nil || strings.Contains(s.last(), "reasoning_effort") {
		t.Error(err, s.last())
	}
}

func TestOtherRefusalsFailAtOnceAndTeachNothing(t *testing.T) {
	for body, want := range map[string]string{
		geminiError("API key not valid: sk-secret and hidden-key"):                                    "400 Bad Request: API key not valid: [key] and [key]",
		openAIError("temperature must be in [0, 2], got 5"):                                           "must be in",
		openAIError("the seed of doubt"):                                                              "seed of doubt",
		"<html>Bad gateway</html>":                                                                    "Bad gateway",
		openAIError("This model's maximum context length is 8192 tokens."):                            ErrWindow.Error(),
		openAIError("Input tokens exceed the configured limit. Please reduce the length of the text"): ErrWindow.Error(),
		openAIError("prompt is too long: 213462 tokens > 200000 maximum"):                             ErrWindow.Error(),
		geminiError("The input token count (1196265) exceeds the maximum number of tokens allowed"):   ErrWindow.Error(),
		openAIError("Invalid request: Your request exceeded model token limit: 262144"):               ErrWindow.Error(),
		openAIError("request (9 tokens) exceeds the available context size (8 tokens)"):               ErrWindow.Error(),
	} {
		m := config.Model{APIKey: "sk-secret", Headers: map[string]string{"X-Api-Key": "hidden-key"}}
		s := serve(t, m, func(w http.ResponseWriter, _ string) { http.Error(w, body, http.StatusBadRequest) })
		_, _, err := s.think(Request{Sampling: adblob.Sampling{Temperature: new(5.0), Seed: new(1)}})
		if err == nil || !strings.Contains(err.Error(), want) || s.adaptations.get() != nil {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestTheConfigurationAndTheDescriptorShapeARequest(t *testing.T) {
	m := config.Model{Headers: map[string]string{"X-Title": "t"}, ExtraBody: map[string]any{"thinking": object{"type": "off"}, "stream_options": nil}}
	s := serve(t, m, func(w http.ResponseWriter, _ string) { _, _ = io.WriteString(w, content("One. E", "ND two")) })
	r := Request{Sampling: adblob.Sampling{PresencePenalty: 1.5, FrequencyPenalty: -1, MinP: new(0.0), Stop: []string{" END"}}}
	r.Schema, _ = schema.Read([]byte(`{"properties": {"working": {}, "answer": {"pattern": "^(?!x)\\w$"}}}`))
	result, _, err := s.think(r)
	if err != nil || result.Remark != "One." || !result.Ended || s.header.Get("X-Title") != "t" || strings.Contains(s.last(), "stream_options") {
		t.Errorf("%+v, %v, %s", result, err, s.last())
	}
	for _, want := range []string{
		`"thinking":{"type":"off"}`, `"presence_penalty":1.5`, `"frequency_penalty":-1`, `"min_p":0`, `"stop":[" END"]`,
		`{"working":{},"answer":{"pattern":"^\\w$"}}`,
	} {
		if !strings.Contains(s.last(), want) {
			t.Errorf("%s is not in %s", want, s.last())
		}
	}
}

func TestReasoningWithOnlyItsClosingTag(t *testing.T) {
	s := serve(t, config.Model{}, func(w http.ResponseWriter, _ string) {
		w.Header().Set("Server", "uvicorn")
		_, _ = io.WriteString(w, content("Let me ", "see.</th", "ink>\n\nHi."))
	})
	if result, streamed, err := s.think(Request{}); err != nil || streamed != "Hi." || result.Reasoning != "Let me see." {
		t.Errorf("%+v, %q, %v", result, streamed, err)
	}
	for _, text := range []string{"It ends with </think> and answers.", "It is `</think>`."} {
		if result, _, _ := streaming(t, content(text)).think(Request{}); result.Remark != text {
			t.Errorf("%q became %q", text, result.Remark)
		}
	}
	asking := Request{}
	asking.Prompt = "What does </think> mean?"
	if _, streamed, _ := s.think(asking); !strings.HasPrefix(streamed, "Let me see.</think>") {
		t.Errorf("a tag that was asked about was taken for one: %q", streamed)
	}
}

func TestAnAnswerStreamsUntilItsServerIsKnownToLeaveReasoningInIt(t *testing.T) {
	seen := make(chan struct{})
	first, rest, _ := strings.Cut(content("Hm.", "</think>Hi."), "\n\n")
	s := serve(t, config.Model{}, func(w http.ResponseWriter, _ string) {
		_, _ = io.WriteString(w, first+"\n\n")
		w.(http.Flusher).Flush()
		<-seen
		_, _ = io.WriteString(w, rest)
	})
	result, _, err := s.think(Request{Text: func(text string) {
		if text == "Hm." {
			close(seen)
		}
	}})
	if _, streamed, _ := s.think(Request{}); err != nil || result.Remark != "Hi." || streamed != "Hi." {
		t.Errorf("%+v, then %q, %v", result, streamed, err)
	}
}

// slowly is a server without a network, so that a fake clock can run.
type slowly func(io.Writer)

func (write slowly) RoundTrip(r *http.Request) (*http.Response, error) {
	body, w := io.Pipe()
	context.AfterFunc(r.Context(), func() { _ = w.CloseWithError(r.Context().Err()) })
	go func() {
		write(w)
		_ = w.Close()
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body, Request: r}, nil
}

func TestAServerGetsLongerForItsFirstTokenAndCommentsKeepItAlive(t *testing.T) {
	first, rest, _ := strings.Cut(content("H", "i."), "\n\n")
	for comment, want := range map[string]fault.Kind{": keep-alive\n": "", "": fault.TimedOut} {
		synctest.Test(t, func(t *testing.T) {
			remote, _ := NewRemote(config.Model{Ref: "http://server/v1#m"})
			remote.Tune(sched.Tuning{Quantum: time.Second, Patience: 30 * time.Second})
			remote.transport.RegisterProtocol("http", slowly(func(w io.Writer) {
				time.Sleep(9 * time.Minute)
				_, _ = io.WriteString(w, first+"\n\n")
				for range 6 {
					time.Sleep(20 * time.Second)
					_, _ = io.WriteString(w, comment)
				}
				_, _ = io.WriteString(w, rest)
			}))
			_, streamed, err := (&standIn{T: t, Remote: remote}).think(Request{})
			if fault.KindOf(err) != want || !strings.HasPrefix(streamed, "H") {
				t.Errorf("with %q: %q, %v", comment, streamed, err)
			}
			time.Sleep(time.Hour) // The server ends.
		})
	}
}

func TestAServersReplyThatRepeatsItselfIsEnded(t *testing.T) {
	for _, delta := range []string{`{"content": " and again"}`, `{"reasoning_content": " wait, no"}`} {
		s := streaming(t, deltas(slices.Repeat([]string{delta}, 2000)...))
		result, _, err := s.think(Request{})
		if err != nil || !result.Repeats || result.Ended || result.Written > 1000 {
			t.Errorf("repeats %v after %d tokens, %v", result.Repeats, result.Written, err)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(deltas(`{"a": [{"text": "b"}, 1], "tool_calls": [{"index": 0, "function": {"name": "f"}}]}`, `{"a": [{"text": "c"}], "content": "</think>"}`))
	remote, _ := NewRemote(config.Model{Ref: "http://server/v1#m"})
	f.Fuzz(func(t *testing.T, stream string) {
		ignore := func(string) {}
		c := newCompletion(remote.NewSeat(0).(*remoteSeat), &Request{MaxTokens: 100, Text: ignore, Reasoning: ignore, Spend: func(int) error { return nil }})
		result, _ := c.conclude(c.read(&http.Response{Body: io.NopCloser(strings.NewReader(stream))}, func() {}, func() {}))
		if _, err := json.Marshal(result.Step); err != nil {
			t.Error(err)
		}
	})
}
