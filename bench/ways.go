package main

import (
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hugelgupf/p9/p9"

	"github.com/dshfs/dshfs/fs/fuse"
	"github.com/dshfs/dshfs/fs/ninep"
	"github.com/dshfs/dshfs/fs/ninep/token"
)

// A way reaches the tree's files.
type way struct {
	name string
	open func(path string, mode int) (io.ReadWriteCloser, error)
}

func throughMount(name, dir string) way {
	return way{name, func(path string, mode int) (io.ReadWriteCloser, error) {
		return os.OpenFile(filepath.Join(dir, path), mode, 0)
	}}
}

type ninePFile struct {
	p9.File
	offset int64
}

func (f *ninePFile) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *ninePFile) Write(p []byte) (int, error) { return f.WriteAt(p, 0) }

func throughNineP(name string, wire net.Conn, secret string) (way, error) {
	client, err := p9.NewClient(wire)
	if err != nil {
		return way{}, err
	}
	root, err := client.Attach(secret)
	return way{name, func(path string, mode int) (io.ReadWriteCloser, error) {
		_, file, err := root.Walk(strings.Split(path, "/"))
		if err == nil {
			_, _, err = file.Open(p9.OpenFlags(mode))
		}
		return &ninePFile{File: file}, err
	}}, err
}

// everyWay serves a daemon of this process on loopback too. stop must be called even after an error.
func (m *mounted) everyWay() (ways []way, stop func(), err error) {
	var opened []io.Closer
	stop = func() {
		for _, c := range slices.Backward(opened) {
			_ = c.Close()
		}
	}
	tokens, far := token.Folder(m.dir+".tokens"), m.dir+".attached"
	secret, err := tokens.New(uint32(os.Getuid()))
	if err != nil {
		return nil, stop, err
	}
	server, err := ninep.Listen([]ninep.Address{{HostPort: "127.0.0.1:0", Plain: true}, {HostPort: "127.0.0.1:0"}}, tokens)
	if err != nil {
		return nil, stop, err
	}
	opened = append(opened, server)
	server.Serve(m.daemon.Root, m.daemon.Admits)

	ways = []way{m.way, {}, {}, throughMount("dshfs attach, TLS", far)}
	for i, address := range server.Addresses {
		name := "dshfs, 9P"
		wire, err := net.Dial("tcp", address.HostPort)
		if err != nil {
			return nil, stop, err
		}
		if opened = append(opened, wire); !address.Plain {
			config, _ := token.ClientTLS(secret)
			name, wire = name+" on TLS", tls.Client(wire, config)
		}
		if ways[1+i], err = throughNineP(name, wire, secret); err != nil {
			return nil, stop, err
		}
	}

	client, err := ninep.Dial(server.Addresses[1], secret)
	if err == nil {
		opened, err = append(opened, client), fuse.Prepare(far)
	}
	if err != nil {
		return nil, stop, err
	}
	mount, err := fuse.Mount(far, client.Root)
	if err == nil {
		opened, err = append(opened, mount), mount.AllowOwnUse()
	}
	return ways, stop, err
}
