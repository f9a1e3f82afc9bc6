package model

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/fault"
)

// A completion is one request to a server.
type completion struct {
	seat    *remoteSeat
	request *Request

	mu      sync.Mutex
	unread  []chunk // that came during a pause
	result  Result
	reply   *chat.Reply
	message echo
	calls   []streamedCall
	finish  string
	counted bool // The server has said how many tokens it wrote.
	taken   int  // bytes of the chunks that were read
}

type streamedCall struct {
	callPart
	echo echo
}

func newCompletion(seat *remoteSeat, request *Request) *completion {
	quotesTag := slices.ContainsFunc(request.Messages(), func(m chat.Message) bool { return strings.Contains(m.Text, "</think>") })
	c := &completion{seat: seat, request: request, reply: chat.NewTextReply(!quotesTag), message: echo{}}
	request.follow(c.reply)
	return c
}

// slowStart is how many times the usual patience a server gets while it may be reading, reasoning unseen, or holding a call back.
const slowStart = 20

// errEnough says that the rest of a stream is not wanted.
var errEnough = errors.New("enough")

func (c *completion) receive(ctx context.Context) error {
	r := c.seat.model
	usual := time.Duration(r.patience.Load())
	patience := slowStart * usual
	errSilent := errors.New("silent")
	ctx, cancel, silence := fault.Silence(ctx, patience, errSilent)
	defer cancel(nil)
	alive := func() { silence.Reset(patience) }

	response, adapted, err := r.send(ctx, r.newBody(c.request, c.seat.priority.Load()), alive)
	if err == nil {
		c.result.Adapted = adapted
		err = c.read(response, alive, func() {
			if len(c.request.Tools) == 0 {
				patience = usual
				alive()
			}
		})
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errSilent):
		return fault.New(fault.TimedOut, "%s was silent for %v; if it is only slow, raise sys/io_timeout_ms", r.base.Host, patience)
	case cause != nil:
		return cause
	}
	return err
}

// read calls begun when the first of the answer's text has come.
func (c *completion) read(response *http.Response, alive, begun func()) error {
	defer response.Body.Close()
	const mostTextPerToken, mostWirePerToken, mostOtherBytes = 256, 2 << 10, 8 << 20
	var textBytes, wireBytes int
	var hasBegun, hasEnded bool
	for chunk, err := range chunks(response, alive) {
		if hasEnded {
			break
		}
		if err != nil {
			return err
		}
		textBytes += chunk.size()
		wireBytes += chunk.wireBytes
		if most := c.request.MaxTokens; textBytes > mostTextPerToken*most || wireBytes > mostWirePerToken*most+mostOtherBytes {
			return errors.New("it sends far more than max_tokens")
		}
		if chunk.isEnd { // A connection can be used again only if it is read to its end, but some servers hold it open.
			hasEnded = true
			defer time.AfterFunc(100*time.Millisecond, func() { _ = response.Body.Close() }).Stop()
		}
		if chunk.text != "" && !hasBegun {
			hasBegun = true
			begun()
			defer c.limitWaiting(response)()
		}
		if err := c.offer(chunk); err != nil {
			return err
		}
	}
	return nil
}

// limitWaiting bounds how long text is held back in case a closing tag makes it reasoning. That is how vLLM and SGLang
// without a reasoning parser send it, if the model's template has opened the tag. Each reply shows whether a server does.
func (c *completion) limitWaiting(response *http.Response) (stop func() bool) {
	habit := c.seat.model.unopened(c.request).Load()
	var patience time.Duration
	switch {
	case len(c.request.Tools) > 0 || c.request.Schema != nil: // Nobody sees the text before its end.
		patience = math.MaxInt64
	case habit != nil && !*habit:
		patience = 25 * time.Millisecond
	case habit != nil || response.Header.Get("Server") == "uvicorn": // vLLM and SGLang run in that.
		patience = math.MaxInt64
	default:
		patience = 250 * time.Millisecond
	}
	return time.AfterFunc(patience, func() { _ = c.offer(chunk{stopWaiting: true}) }).Stop
}

// offer takes a chunk, or keeps it for the end of a pause.
func (c *completion) offer(chunk chunk) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unread = append(c.unread, chunk)
	return c.seat.pause.unless(c.takeUnread)
}

// catchUp takes the chunks that came during a pause.
func (c *completion) catchUp(ctx context.Context) error {
	for {
		c.mu.Lock()
		err := c.seat.pause.unless(c.takeUnread)
		left := len(c.unread)
		c.mu.Unlock()
		if err != nil || left == 0 {
			return err
		}
		if err := c.seat.pause.Wait(ctx); err != nil {
			return err
		}
	}
}

func (c *completion) takeUnread() error {
	for i, chunk := range c.unread {
		if err := c.take(chunk); err != nil {
			c.unread = c.unread[i : i+1] // Whoever comes next gets the same error.
			return err
		}
	}
	c.unread = c.unread[:0]
	return nil
}

func (c *completion) take(chunk chunk) error {
	if c.reply.Ended || c.reply.Repeats() {
		return errEnough
	}
	if chunk.stopWaiting {
		c.reply.StopWaiting()
	}
	if chunk.isWhole && c.taken > 0 { // Some servers end a stream with all of it again.
		chunk.text, chunk.reasoning, chunk.calls, chunk.extra = "", "", nil, nil
	}
	if chunk.size() > 0 { // A chunk is usually one token, and the usage puts the sum right.
		if err := c.result.spend(c.request, 1); err != nil {
			return err
		}
	}
	c.taken += chunk.size()
	c.reply.WriteReasoning(chunk.reasoning)
	c.reply.Write(chunk.text)
	c.message.merge(chunk.extra)
	for _, part := range chunk.calls {
		c.takeCall(part)
	}
	c.finish = cmp.Or(chunk.finish, c.finish)
	if chunk.isEnd {
		c.finish = cmp.Or(c.finish, "stop")
	}
	return c.count(chunk.usage)
}

func (c *completion) count(u *usage) error {
	if u == nil || u.Written == 0 {
		return nil
	}
	c.counted = true
	c.result.ContextTokens = u.Read
	c.result.Reused = u.Details.Cached
	if more := u.Written - c.result.Written; more > 0 {
		return c.result.spend(c.request, more)
	}
	return nil
}

func (c *completion) takeCall(part callPart) {
	call := c.continued(part)
	if call == nil {
		c.calls = append(c.calls, streamedCall{callPart{index: part.index}, echo{}})
		call = &c.calls[len(c.calls)-1]
	}
	call.id = cmp.Or(call.id, part.id)
	call.name = cmp.Or(part.name, call.name)
	if call.isBegunAgainBy(part) {
		call.arguments = ""
	}
	call.arguments += part.arguments
	call.echo.merge(part.extra)
}

// continued returns the call that a part is more of, or nil. Some servers give all calls one index or none, and no ids.
func (c *completion) continued(part callPart) *streamedCall {
	for i, call := range slices.Backward(c.calls) {
		if part.index != nil && call.index != nil && *part.index != *call.index {
			continue
		}
		if part.name != "" && call.name != "" && call.isOtherThan(part) {
			return nil
		}
		return &c.calls[i]
	}
	return nil
}

func (c streamedCall) isWhole() bool {
	return chat.Call{Arguments: c.arguments}.Object() == c.arguments
}

func (c streamedCall) isBegunAgainBy(part callPart) bool {
	return strings.HasPrefix(part.arguments, "{") && c.isWhole()
}

// isOtherThan is false for a call that a server sends twice, or first with empty arguments.
func (c streamedCall) isOtherThan(part callPart) bool {
	if part.name != c.name || part.id != "" && c.id != "" && part.id != c.id {
		return true
	}
	isIdentified := part.id != "" || part.index != nil
	isResent := isIdentified && (part.arguments == c.arguments || c.arguments == "{}")
	return c.isBegunAgainBy(part) && !isResent
}

var (
	endedItself = regexp.MustCompile(`(?i)^(stop|stop_sequence|end_turn|eos|eos_token|tool_calls|tool_use|function_call)$`)
	ranOut      = regexp.MustCompile(`(?i)^(length|max_tokens|model_length)$`)
	badCall     = regexp.MustCompile(`(?i)malformed_function_call|failed to call a function`)
)

func (c *completion) conclude(err error) (Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, errEnough) {
		err = nil
	}
	c.close()
	if err == nil {
		err = c.estimateTokens()
	}
	if err == nil {
		err = c.checkFinish()
	}
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		return c.result, nil
	case badCall.MatchString(err.Error()):
		c.result.Unreadable, c.result.Ended = true, true
		return c.result, nil
	case refused != nil && c.result.Written == 0 && refused.isOverWindow():
		return c.result, ErrWindow
	}
	return c.result, c.seat.model.failure(err)
}

// close fills the result in.
func (c *completion) close() {
	habit := c.seat.model.unopened(c.request)
	c.result.Repeats = c.reply.Repeats()
	if known := habit.Load(); known != nil && *known && !endedItself.MatchString(c.finish) {
		c.reply.TakeAsReasoning()
	}
	c.result.Step = c.reply.Close()
	c.result.Ended = c.reply.Ended || endedItself.MatchString(c.finish) && !c.result.Repeats
	if c.reply.Unopened || c.result.Ended {
		habit.Store(new(c.reply.Unopened))
	}

	if cutOff := len(c.calls) > 0 && !c.result.Ended && !c.calls[len(c.calls)-1].isWhole(); cutOff {
		c.calls = nil
		c.result.Unreadable = true
	}
	if c.calls == nil && c.result.Ended && strings.TrimSpace(c.result.Remark) == "" {
		// A server takes a call for reasoning if the model didn't close that first.
		c.result.Reasoning, c.result.Calls = chat.CallsAtEnd(c.result.Reasoning, c.request.Tools)
	}
	c.result.Echo.Message = c.message.marshal()
	for _, call := range c.calls {
		call.echo["id"] = call.id
		c.result.Calls = append(c.result.Calls, chat.Call{Name: call.name, Arguments: call.arguments})
		c.result.Echo.Calls = append(c.result.Echo.Calls, call.echo.marshal())
	}
	if c.result.Echo.Message != nil || c.result.Echo.Calls != nil {
		c.result.Echo.Server = c.seat.model.id()
	}
}

func (c *completion) checkFinish() error {
	switch {
	case c.result.Ended, c.result.Repeats, ranOut.MatchString(c.finish):
		return nil
	case c.finish == "":
		return errors.New("the stream ended before the answer did; see its log")
	}
	return errors.New("it gave the answer up: " + c.finish)
}

// estimateTokens is for a server that sent no usage. Some send many tokens in a chunk.
func (c *completion) estimateTokens() error {
	const bytesPerTokenOfProse = 4
	more := c.taken/bytesPerTokenOfProse - c.result.Written
	if c.counted || more <= 0 {
		return nil
	}
	return c.result.spend(c.request, more)
}
