package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"9fans.net/go/plan9"
	"9fans.net/go/plan9/client"

	"github.com/dshfs/dshfs/fs"
	"github.com/dshfs/dshfs/fs/fuse"
	"github.com/dshfs/dshfs/fs/ninep"
	"github.com/dshfs/dshfs/fs/ninep/token"
)

// mountThroughNineP mounts what attach would, over TLS with a token. Both ends
// are in the daemon's process, so that umount and kill mean to a script what they always do.
func mountThroughNineP(dir string, root *fs.Node) (*fuse.Mounted, error) {
	tokens := token.Folder(os.Getenv("XDG_STATE_HOME") + "/attach")
	secret, err := tokens.New(uint32(os.Getuid()))
	if err != nil {
		return nil, err
	}
	server, err := ninep.Listen([]ninep.Address{{HostPort: "127.0.0.1:0"}}, tokens)
	if err != nil {
		return nil, err
	}
	server.Serve(root, func(uint32) bool { return true })
	attached, err := ninep.Dial(server.Addresses[0], secret)
	if err != nil {
		return nil, err
	}
	return fuse.Mount(dir, attached.Root)
}

// nineFans is a command line for 9fans' client, which speaks plain 9P2000.
func nineFans(address, verb, path string) error {
	network := "tcp"
	if strings.Contains(address, "/") {
		network = "unix"
	}
	wire, err := net.Dial(network, address)
	if err != nil {
		return err
	}
	conn, err := client.NewConn(wire)
	if err != nil {
		return err
	}
	tree, err := conn.Attach(nil, "glenda", os.Getenv(tokenVariable))
	if err != nil {
		return err
	}
	if verb == "rm" {
		return tree.Remove(path)
	}
	file, err := tree.Open(path, map[string]uint8{"write": plan9.OWRITE | plan9.OTRUNC, "rdwr": plan9.ORDWR}[verb])
	if err != nil {
		return err
	}
	if verb == "write" || verb == "rdwr" {
		_, err = io.Copy(file, os.Stdin)
	}
	if verb == "read" || verb == "rdwr" && err == nil {
		_, err = io.Copy(os.Stdout, file)
	}
	if verb == "ls" {
		var entries []*plan9.Dir
		entries, err = file.Dirreadall()
		for _, e := range entries {
			fmt.Println(e.Name, e.Mode, e.Length)
		}
	}
	return errors.Join(err, file.Close())
}
