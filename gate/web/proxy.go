package web

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"

	"golang.org/x/net/netutil"

	"github.com/dshfs/dshfs/fault"
)

// mostConnections keeps a command from using up the daemon's file descriptors.
const mostConnections = 64

// Proxy serves HTTP and CONNECT to a sandbox until ctx ends, and tells failed of each connection that it could not make.
func (g *Guard) Proxy(ctx context.Context, listener net.Listener, failed func(error)) {
	refuse := func(w http.ResponseWriter, _ *http.Request, err error) {
		failed(err)
		status := http.StatusBadGateway
		if fault.KindOf(err) == fault.Denied {
			status = http.StatusForbidden
		}
		http.Error(w, "dshfs: "+err.Error(), status)
	}
	quiet := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: g.transport(), ErrorHandler: refuse, ErrorLog: quiet}
	server := &http.Server{ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return ctx }}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			plain.ServeHTTP(w, r)
		} else if far, err := g.Dial(ctx, "tcp", r.Host); err != nil {
			refuse(w, r, err)
		} else {
			tunnel(w, far)
		}
	})
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(netutil.LimitListener(listener, mostConnections))
}

func tunnel(w http.ResponseWriter, far net.Conn) {
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, buffered)
	}()
	_, _ = io.Copy(near, far)
}
