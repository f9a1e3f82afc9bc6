package model

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
)

// chunk has the fields of the client's own type that are used, which decodes many times
// more slowly, and the two names that servers have for reasoning, which it lacks.
type chunk struct {
	Choices []struct {
		Delta struct {
			Content, Refusal, Reasoning string
			ReasoningContent            string `json:"reasoning_content"`
			ToolCalls                   []struct {
				Index    int
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *struct {
		Read    int `json:"prompt_tokens"`
		Written int `json:"completion_tokens"`
		Details struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

// A completion is one request to a server.
type completion struct {
	seat    *remoteSeat
	request *Request
	result  Result
	reply   *chat.Reply
	text    strings.Builder
	bytes   int
	calls   map[int]int // from the server's index to result.Calls
	callIDs map[int]string
	finish  string
}

func newCompletion(seat *remoteSeat, request *Request) *completion {
	c := &completion{seat: seat, request: request, reply: chat.NewTextReply(), calls: map[int]int{}, callIDs: map[int]string{}}
	c.reply.Reasoning, c.reply.Answer = request.Reasoning, func(text string) {
		c.text.WriteString(text)
		request.Text(text)
	}
	return c
}

func (c *completion) run(ctx context.Context) error {
	r := c.seat.model
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.Duration(r.patience.Load())
	silence := time.AfterFunc(patience, func() {
		cancel(fault.New(fault.TimedOut, "%s was silent for %v; if it is only slow, raise sys/io_timeout_ms", r.base.Host, patience))
	})
	defer silence.Stop()
	attempt := option.WithMiddleware(func(request *http.Request, send option.MiddlewareNext) (*http.Response, error) {
		silence.Reset(patience)
		response, err := send(request)
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" { // one that is down is not tried again
			cancel(r.failure(dial))
		} else if err == nil && (response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable) {
			silence.Reset(patience + 2*time.Minute) // the longest Retry-After that the client honours
		}
		return response, err
	})

	var response *http.Response
	err := r.client.Post(ctx, "chat/completions", r.body(c.request, c.seat.priority.Load()), &response, attempt) //nolint:bodyclose // the stream does
	stream := ssestream.NewStream[chunk](ssestream.NewDecoder(response), err)
	defer stream.Close()
	for err == nil && stream.Next() {
		silence.Stop()
		err = c.seat.unpaused(ctx, func() error { return c.take(stream.Current()) })
		silence.Reset(patience)
	}
	c.reply.Close()
	c.result.Remark, c.result.Ended = c.text.String(), c.finish != "length"
	switch err = cmp.Or(context.Cause(ctx), err, stream.Err()); {
	case err != nil:
		return r.failure(err)
	case c.finish == "":
		return r.failure(errors.New("the stream ended before the answer did"))
	case c.finish != "stop" && c.finish != "length" && c.finish != "tool_calls":
		return r.failure(errors.New("it gave the answer up: " + c.finish))
	}
	return nil
}

func (c *completion) take(chunk chunk) error {
	const mostBytesPerToken = 256
	for _, choice := range chunk.Choices {
		delta := choice.Delta
		reasoning, text := cmp.Or(delta.ReasoningContent, delta.Reasoning), delta.Content+delta.Refusal
		size := len(reasoning) + len(text)
		for _, part := range delta.ToolCalls {
			size += 1 + len(part.Function.Name) + len(part.Function.Arguments)
		}
		if c.bytes += size; c.bytes > mostBytesPerToken*c.request.MaxTokens {
			return errors.New("it sends far more than max_tokens")
		}
		if size > 0 { // a chunk is usually one token, and the usage puts the sum right
			if err := c.result.spend(c.request, 1); err != nil {
				return err
			}
		}
		c.request.Reasoning(reasoning)
		c.reply.Write(text)
		for _, part := range delta.ToolCalls {
			// Some servers give every call the same index.
			if _, known := c.calls[part.Index]; !known || part.Function.Name != "" && part.ID != "" && part.ID != c.callIDs[part.Index] {
				c.calls[part.Index], c.callIDs[part.Index] = len(c.result.Calls), part.ID
				c.result.Calls = append(c.result.Calls, chat.Call{})
			}
			call := &c.result.Calls[c.calls[part.Index]]
			call.Name, call.Arguments = cmp.Or(part.Function.Name, call.Name), call.Arguments+part.Function.Arguments
		}
		c.finish = cmp.Or(choice.FinishReason, c.finish)
	}
	if usage := chunk.Usage; usage != nil {
		c.result.ContextTokens, c.result.Reused = usage.Read, usage.Details.Cached
		if more := usage.Written - c.result.Written; more > 0 {
			return c.result.spend(c.request, more)
		}
	}
	return nil
}

// ErrWindow means that a server found a context too long.
var ErrWindow = fault.New(fault.TooLong, "the context is over the server's window; shorten the prompt, or set window_tokens for the model in the configuration")

var overWindow = regexp.MustCompile(`(?i)context[ _](length|size|window)|maximum model length|maximum allowed length`)

// failure words an error of the server's, without the key that some servers echo.
func (r *Remote) failure(err error) error {
	if own, ok := errors.AsType[*fault.Error](err); ok {
		return own
	}
	cause := err.Error()
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		body, _ := io.ReadAll(io.LimitReader(refusal.Response.Body, 4096))
		if cause = refusal.Response.Status + ": " + cmp.Or(refusal.Message, string(body)); refusal.StatusCode == http.StatusBadRequest && overWindow.Match(body) {
			return ErrWindow
		}
	}
	if r.APIKey != "" {
		cause = strings.ReplaceAll(cause, r.APIKey, "[key]")
	}
	return fault.New(fault.Failed, "the model's server %s failed: %.300s", r.base.Host, strings.TrimSpace(cause))
}
