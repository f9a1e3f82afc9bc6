package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A sandbox never shares the host's network, where nothing could count its bytes or keep it
// from the daemon. It gets a proxy on its own loopback, whose socket only a process inside can make.
const proxyAddress, listenArgument = "127.0.0.1:3128", "--listen-for-the-daemon"

var proxyEnvironment = []string{
	"http_proxy=http://" + proxyAddress, "https_proxy=http://" + proxyAddress,
	"HTTP_PROXY=http://" + proxyAddress, "HTTPS_PROXY=http://" + proxyAddress, "NODE_USE_ENV_PROXY=1",
}

// proxy has this program run first in the sandbox, and serves the listener that it sends out.
func (l *layout) proxy(ctx context.Context, serve func(context.Context, net.Listener)) error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	program := "/proc/self/fd/" + l.pass(self)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	l.add(program, listenArgument, l.pass(os.NewFile(uintptr(pair[1]), "sandbox")))
	go func() {
		if listener, err := receiveListener(pair[0]); err == nil {
			serve(ctx, listener)
		}
	}()
	return nil
}

func receiveListener(socket int) (net.Listener, error) {
	defer unix.Close(socket)
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	messages, _ := unix.ParseSocketControlMessage(control[:n])
	if len(messages) == 0 {
		return nil, errors.Join(err, net.ErrClosed)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "proxy")
	defer file.Close()
	return net.FileListener(file)
}

// ListenIfChild makes the proxy's socket and becomes the command, if this process was started for that.
func ListenIfChild() {
	if len(os.Args) > 3 && os.Args[1] == listenArgument {
		fmt.Fprintln(os.Stderr, "dshfs: setting up the sandbox's network:", listenAndBecome(os.Args[2], os.Args[3:]))
		os.Exit(126)
	}
}

func listenAndBecome(daemon string, argv []string) error {
	listener, err := net.Listen("tcp", proxyAddress)
	if err != nil {
		return err
	}
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	socket, _ := strconv.Atoi(daemon)
	program, err := exec.LookPath(argv[0])
	if err := errors.Join(err, unix.Sendmsg(socket, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0)); err != nil {
		return err
	}
	return syscall.Exec(program, argv, os.Environ())
}
