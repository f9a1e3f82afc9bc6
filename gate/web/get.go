package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/dshfs/dshfs/fault"
)

// A Page is what a server answered.
type Page struct {
	Status int
	URL    string // after redirects
	Text   string // with HTML as Markdown
}

// transport keeps no connection, since the next call may have another grant. It takes no proxy, which would hide the address.
func (g *Guard) transport() *http.Transport {
	return &http.Transport{DialContext: g.Dial, DisableKeepAlives: true, MaxResponseHeaderBytes: 1 << 20}
}

// Get fetches a page of at most so many bytes, once it is decompressed.
func (g *Guard) Get(ctx context.Context, address string, most int64) (page Page, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return page, err
	}
	request.Header.Set("User-Agent", "dshfs")
	response, err := (&http.Client{Transport: g.transport()}).Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return page, cmp.Or(context.Cause(ctx), wrapped.Err)
	}
	defer response.Body.Close()
	page.Status, page.URL = response.StatusCode, response.Request.URL.String()
	body, err := io.ReadAll(io.LimitReader(response.Body, most+1))
	if err != nil {
		return page, cmp.Or(context.Cause(ctx), err)
	}
	if int64(len(body)) > most {
		return page, fault.OverLimit("the page is over the grant's max_read_size of %d bytes", most)
	}
	page.Text, err = readable(ctx, body, response.Header.Get("Content-Type"), page.URL)
	if page.Status >= http.StatusBadRequest {
		err = fault.New(fault.Failed, "the server answered %d %s: %.300s", page.Status, http.StatusText(page.Status), page.Text)
		if page.Status < http.StatusInternalServerError && page.Status != http.StatusRequestTimeout && page.Status != http.StatusTooManyRequests {
			err = fault.Mistake(err)
		}
	}
	return page, err
}
