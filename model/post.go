package model

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
)

// send posts a request, and adapts it for as long as the server's refusals say how. It returns the new adaptations.
func (r *Remote) send(ctx context.Context, b *body, alive func()) (*http.Response, []string, error) {
	r.adaptations.applyTo(b)
	var tried []change
	for {
		response, err := r.post(ctx, b, alive)
		if err == nil {
			r.adaptations.add(r.base.Host, tried)
			return response, namesOf(tried), nil
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok || !refused.mayBeAdapted() {
			return nil, nil, err
		}
		made, found := remedy(b, refused.Error(), tried)
		if !found {
			return nil, nil, err
		}
		tried = append(tried, made)
	}
}

// post leaves it to the client to try again after a broken connection, or when the server is overloaded.
func (r *Remote) post(ctx context.Context, b *body, alive func()) (*http.Response, error) {
	text, err := b.marshal(r.ExtraBody)
	if err != nil {
		return nil, err
	}
	var response *http.Response
	err = attempt(ctx, alive, func(ctx context.Context, watch option.RequestOption) error {
		_, err := r.client.New(ctx, openai.ChatCompletionNewParams{},
			option.WithRequestBody("application/json", text), option.WithResponseBodyInto(&response), watch)
		return err
	})
	return response, err
}

// attempt returns what the last of the client's tries met, which the client's own error leaves out.
func attempt(ctx context.Context, alive func(), call func(context.Context, option.RequestOption) error) error {
	ctx, giveUp := context.WithCancelCause(ctx) //nolint:govet // A stream has to outlast this call, and ends with its parent.
	var last error
	err := call(ctx, option.WithMiddleware(func(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		alive()
		response, err := next(request)
		last = err
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			last = dial
			giveUp(dial) // A server that is down is not tried again.
		}
		if err == nil && response.StatusCode >= http.StatusBadRequest {
			last = readRefusal(response)
		}
		return response, err
	}))
	if err == nil {
		return nil
	}
	return cmp.Or(last, err)
}

// readRefusal takes a response's body, which the client could read only in OpenAI's own shape.
func readRefusal(response *http.Response) *refusal {
	const mostBytes = 1 << 20
	said, _ := io.ReadAll(io.LimitReader(response.Body, mostBytes))
	_ = response.Body.Close()
	response.Body = io.NopCloser(strings.NewReader("{}"))
	return &refusal{response.StatusCode, said}
}

// watchedReader tells of any bytes at all, since a comment too shows that a server is at work.
type watchedReader struct {
	io.Reader
	alive func()
}

func (w watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if n > 0 {
		w.alive()
	}
	return n, err
}

// endOfStream is what chunks yields for the mark that most servers end a stream with.
var endOfStream = chunk{isEnd: true}

// chunks yields those of a stream, or the one of a server that doesn't stream.
func chunks(response *http.Response, alive func()) iter.Seq2[chunk, error] {
	return func(yield func(chunk, error) bool) {
		const mostBytes = 64 << 20
		in := bufio.NewReader(watchedReader{response.Body, alive})
		if first := firstByte(in); first == '{' || first == '[' {
			_ = yieldValues(io.LimitReader(in, mostBytes), yield) && yield(endOfStream, nil)
			return
		}
		// Some servers leave out the blank line after their last event.
		events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(in, strings.NewReader("\n\n")))})
		for events.Next() {
			event := events.Event()
			data, isLast := bytes.CutSuffix(bytes.TrimSpace(event.Data), []byte("[DONE]"))
			switch {
			case event.Type == "error":
				yield(chunk{}, &refusal{http.StatusOK, data})
				return
			case len(data) == 0 || data[0] != '{' && data[0] != '[': // It is a ping.
			case !yieldValues(bytes.NewReader(data), yield):
				return
			}
			if isLast && !yield(endOfStream, nil) {
				return
			}
		}
		if err := events.Err(); err != nil {
			yield(chunk{}, err)
		}
	}
}

// firstByte skips white space and a byte-order mark.
func firstByte(in *bufio.Reader) byte {
	for {
		first, err := in.ReadByte()
		if err != nil || strings.IndexByte(" \r\n\xEF\xBB\xBF", first) < 0 {
			_ = in.UnreadByte()
			return first
		}
	}
}

// yieldValues reports whether to go on.
func yieldValues(in io.Reader, yield func(chunk, error) bool) bool {
	values := json.NewDecoder(in)
	for {
		var value json.RawMessage
		err := values.Decode(&value)
		if errors.Is(err, io.EOF) {
			return true
		}
		if err != nil {
			yield(chunk{}, fmt.Errorf("it sent what is not JSON: %w", err))
			return false
		}
		c, err := readChunk(value)
		if !yield(c, err) || err != nil {
			return false
		}
	}
}
