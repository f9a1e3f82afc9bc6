package web

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/dshfs/dshfs/audit"
)

// Every name resolves as the test says, and every connection that the guard allows goes to the test's own server.
func TestAddressesAreCheckedAtEachConnection(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	}))
	defer server.Close()
	const public = "93.184.215.14"
	for _, c := range []struct {
		name, url string
		hosts     []string
		resolves  []string
		reason    string
	}{
		{"public", "http://a.test/?to=http://b.test/", nil, []string{public, "2606:2800::1"}, ""},
		{"a redirect to a private address", "http://a.test/?to=http://b.test/", nil, []string{public, "10.0.0.1"}, "PRIVATE_ADDRESS"},
		{"private the second time", "http://a.test/?to=/", nil, []string{public, "127.0.0.1"}, "PRIVATE_ADDRESS"},
		{"link-local", "http://a.test/", nil, []string{"169.254.1.1"}, "PRIVATE_ADDRESS"},
		{"mapped", "http://a.test/", nil, []string{"::ffff:192.168.0.1"}, "PRIVATE_ADDRESS"},
		{"named", "http://A.test./", []string{"a.test:80"}, []string{"10.0.0.1"}, ""},
		{"another port", "http://a.test:81/", []string{"a.test:80"}, nil, "NOT_GRANTED"},
		{"a wildcard names nothing", "http://a.test/", []string{"*.test"}, []string{"10.0.0.1"}, "PRIVATE_ADDRESS"},
		{"a redirect off the hosts", "http://x.a.test/?to=http://xa.test/", []string{"*.a.test"}, []string{public}, "NOT_GRANTED"},
	} {
		g := &Guard{Hosts: c.hosts, Named: c.hosts, Patience: time.Minute, Spend: func(int) error { return nil }}
		g.Connect = func(_ context.Context, _ string, check func(netip.AddrPort) error) (net.Conn, error) {
			to := netip.AddrPortFrom(netip.MustParseAddr(c.resolves[0]), 80)
			if c.resolves = c.resolves[1:]; check(to) != nil {
				return nil, check(to)
			}
			return net.Dial("tcp", server.Listener.Addr().String())
		}
		_, err := g.Get(t.Context(), c.url, 1000)
		if (err == nil) != (c.reason == "") || err != nil && audit.Reason("", err) != c.reason || len(c.resolves) > 0 {
			t.Errorf("%s: got %v, with %v not looked up", c.name, err, c.resolves)
		}
	}
}
