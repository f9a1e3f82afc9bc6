package web

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"github.com/dshfs/dshfs/fault"
)

func readable(ctx context.Context, body []byte, contentType, address string) (string, error) {
	found := http.DetectContentType(body)
	if !strings.HasPrefix(found, "text/") {
		return "", fault.Because("NOT_TEXT", fault.Failed, "the page is %s, not text", found)
	}
	if contentType = strings.ToLower(cmp.Or(contentType, found)); !strings.Contains(contentType, "charset") && utf8.Valid(body) {
		contentType += "; charset=utf-8" // the library would judge by the first kilobyte alone
	}
	decoded, err := charset.NewReader(bytes.NewReader(body), contentType)
	if err != nil {
		return "", nil //nolint:nilerr // only an empty body fails
	}
	if !strings.Contains(contentType, "html") {
		body, err = io.ReadAll(decoded)
		return string(body), err
	}
	done := make(chan struct{})
	go func() { // since some of the library's passes take no notice of ctx
		defer close(done)
		body, err = toMarkdown(ctx, decoded, address)
	}()
	select {
	case <-done:
		return string(body), cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func toMarkdown(ctx context.Context, page io.Reader, address string) ([]byte, error) {
	document, err := html.Parse(page)
	if err != nil {
		return nil, err
	}
	simplify(document, 0)
	markdown := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin()))
	markdown.Register.Renderer(func(converter.Context, converter.Writer, *html.Node) converter.RenderStatus {
		if ctx.Err() != nil {
			return converter.RenderSuccess
		}
		return converter.RenderTryNext
	}, converter.PriorityEarly)
	return markdown.ConvertNode(document, converter.WithDomain(address))
}

var rewriting = []atom.Atom{atom.Blockquote, atom.Ul, atom.Ol, atom.A, atom.B, atom.I, atom.Em, atom.Strong, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6}

// simplify bounds the nesting of elements that each rewrite all that is in them, and keeps a table's cells apart.
func simplify(n *html.Node, depth int) {
	const deepest = 8
	if slices.Contains(rewriting, n.DataAtom) {
		if depth++; depth > deepest {
			n.Data, n.DataAtom = "div", atom.Div
		}
	}
	for child := range n.ChildNodes() {
		simplify(child, depth)
	}
	switch n.DataAtom {
	case atom.Td, atom.Th:
		n.AppendChild(&html.Node{Type: html.TextNode, Data: " | "})
	case atom.Tr:
		n.Data, n.DataAtom = "p", atom.P
	}
}
