package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/gate/servers"
	"github.com/dshfs/dshfs/plain"
)

type loginCommand struct {
	Server string `arg:"" help:"A name from the configuration's mcpServers."`
	Forget bool   `help:"Delete the login."`
	stateFlag
	configFlag
}

func (c *loginCommand) Run(ctx context.Context) error {
	file, err := config.Load(c.Config)
	if err != nil {
		return err
	}
	server := file.MCPServers[c.Server]
	if server.URL == "" {
		return fmt.Errorf("%s has no server %q with a url among its mcpServers", config.Path(c.Config), c.Server)
	}
	login := servers.NewLogin(c.State, server.URL)
	if c.Forget {
		return login.Forget()
	}
	if err := login.Authorize(ctx, server, os.Stdin, os.Stderr); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("logging in to %s: %s", c.Server, plain.Line(err.Error())))
	}
	fmt.Fprintf(os.Stderr, "Logged in to %s.\n", c.Server)
	return nil
}
