package ninep

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Address is unix:PATH, HOST:PORT (TLS) or plain:HOST:PORT.
type Address struct {
	Path     string // of a Unix socket, absolute
	HostPort string
	Plain    bool
}

// UnmarshalText parses an address.
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a = Address{}
	path, isUnix := strings.CutPrefix(string(text), "unix:")
	if isUnix && path != "" {
		if a.Path, err = filepath.Abs(path); len(a.Path) >= len(syscall.RawSockaddrUnix{}.Path) {
			return fmt.Errorf("%q is too long for a socket; keep its path under 108 bytes", a.Path)
		}
		return err
	}
	a.HostPort, a.Plain = strings.CutPrefix(string(text), "plain:")
	_, port, _ := net.SplitHostPort(a.HostPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || strings.HasPrefix(a.HostPort, "unix:") || strings.HasPrefix(a.HostPort, "plain:") {
		return fmt.Errorf("%q is not unix:PATH, HOST:PORT or plain:HOST:PORT", text)
	}
	return nil
}

func (a Address) String() string {
	switch {
	case a.Path != "":
		return "unix:" + a.Path
	case a.Plain:
		return "plain:" + a.HostPort
	}
	return a.HostPort
}

func (a Address) isTLS() bool { return a.Path == "" && !a.Plain }

func (a Address) endpoint() (network, address string) {
	if a.Path != "" {
		return "unix", a.Path
	}
	return "tcp", a.HostPort
}

// listen waits a little for an address that is taken, since umount returns before its daemon has finished.
func (a Address) listen() (listener net.Listener, err error) {
	for range 200 {
		a.clearDeadSocket()
		if listener, err = net.Listen(a.endpoint()); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen another address", err)
	}
	if a.Path != "" { // the peer's uid decides who gets in
		if err := os.Chmod(a.Path, 0o666); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	return listener, nil
}

func (a Address) clearDeadSocket() {
	if stat, err := os.Lstat(a.Path); err != nil || stat.Mode().Type() != os.ModeSocket {
		return
	}
	if wire, err := net.Dial(a.endpoint()); err == nil {
		_ = wire.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(a.Path)
	}
}
