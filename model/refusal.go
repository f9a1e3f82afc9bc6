package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/fault"
	"github.com/dshfs/dshfs/plain"
)

// A refusal is an error that a server has sent, in place of a stream or in one.
type refusal struct {
	status int // 200 in a stream
	body   []byte
}

func (r *refusal) Error() string {
	said := strings.Join(wordsOf(r.body), " ")
	if said == "" {
		said = string(r.body)
	}
	if r.status == http.StatusOK {
		return said
	}
	return fmt.Sprintf("%d %s: %s", r.status, http.StatusText(r.status), said)
}

// wordsOf returns the messages in an error, whose shape is another on each server. Some quote the whole request, which is left out.
func wordsOf(value json.RawMessage) (words []string) {
	var said string
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &said) == nil && said != "":
		if inner := wordsOf([]byte(said)); inner != nil { // OpenRouter quotes its provider's error.
			return inner
		}
		return []string{said}
	case json.Unmarshal(value, &items) == nil:
		for _, item := range items {
			words = append(words, wordsOf(item)...)
		}
	}
	for key, member := range plain.Members(value) {
		switch key {
		case "error", "errors", "message", "detail", "msg", "loc", "param", "metadata", "raw":
			words = append(words, wordsOf(member)...)
		}
	}
	return words
}

// mayBeAdapted reports whether the server may take the request in another form.
func (r *refusal) mayBeAdapted() bool {
	statuses := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity, http.StatusInternalServerError}
	return slices.Contains(statuses, r.status) && !r.isOverWindow()
}

// ErrWindow means that a server found a context too long.
var ErrWindow = fault.New(fault.TooLong,
	"the context is over the server's window; shorten the prompt, or set window_tokens for the model in the configuration")

var overWindow = regexp.MustCompile(`(?i)context[ _](length|size|window)|maximum (model|allowed) length|max_model_len|` +
	`prompt is too long|input token (count|length)|model token limit|reduce the length of the`)

func (r *refusal) isOverWindow() bool {
	isAboutRequest := r.status != http.StatusTooManyRequests && r.status != http.StatusUnauthorized
	return isAboutRequest && overWindow.MatchString(r.Error())
}

// failure words an error of the server's, without the keys that some servers echo.
func (r *Remote) failure(err error) error {
	if own, ok := errors.AsType[*fault.Error](err); ok {
		return own
	}
	cause := err.Error()
	for _, key := range r.Keys() {
		cause = strings.ReplaceAll(cause, key, "[key]")
	}
	return fault.New(fault.Failed, "the model's server %s failed: %.400s", r.base.Host, strings.TrimSpace(cause))
}
