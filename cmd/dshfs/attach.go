package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/dshfs/dshfs/fs/ninep"
)

const tokenVariable = "DSHFS_TOKEN"

type attachCommand struct {
	Addr ninep.Address `arg:"" help:"unix:PATH, HOST:PORT (TLS) or plain:HOST:PORT."`
	mountPoint
	TokenFile string `placeholder:"FILE" help:"Holds the token that TCP needs; the default is the token in DSHFS_TOKEN."`
}

func (c *attachCommand) Run(ctx context.Context, line *kong.Context) error {
	secret := os.Getenv(tokenVariable)
	if c.TokenFile != "" {
		text, err := os.ReadFile(c.TokenFile)
		if err != nil {
			return fmt.Errorf("can't read the token: %w", err)
		}
		secret = string(text)
	}
	if secret = strings.TrimSpace(secret); secret == "" && c.Addr.Path == "" {
		return errors.New("TCP needs a token: make one on the server with dshfs token new, and give it in --token-file or " + tokenVariable)
	}
	if err := c.prepare(c.Addr.Path, defaultState()); err != nil {
		return err
	}
	if !c.Foreground { // the file may be a pipe, which can't be read twice
		if err := os.Setenv(tokenVariable, secret); err != nil {
			return fmt.Errorf("%s doesn't hold a token", c.TokenFile)
		}
		return background(ctx, defaultState(), "attach.log", line.Args, "--token-file=")
	}
	if err := os.Chdir("/"); err != nil {
		return err
	}
	client, err := ninep.Dial(c.Addr, secret)
	if err != nil {
		return err
	}
	return errors.Join(c.show(ctx, client.Root), client.Close())
}
