package main

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/fs/ninep/token"
)

type tokenCommand struct {
	stateFlag
	New    tokenNew    `cmd:"" help:"Print a new token. It can't be shown again."`
	List   tokenList   `cmd:"" help:"Print each token's ID, user and time of making."`
	Revoke tokenRevoke `cmd:"" help:"End a token, and the connections that use it."`
}

type tokenNew struct {
	User string `arg:"" optional:"" help:"A Unix name or number; the default is you."`
}

func (c *tokenNew) Run(parent *tokenCommand) error {
	uid, err := userID(c.User)
	if err != nil {
		return err
	}
	secret, err := token.Folder(parent.State).New(uid)
	if err == nil {
		_, err = fmt.Println(secret)
	}
	return err
}

func userID(name string) (uint32, error) {
	if name == "" {
		return uint32(os.Getuid()), nil
	}
	return config.UID(name)
}

type tokenList struct{}

func (tokenList) Run(parent *tokenCommand) error {
	all, err := token.Folder(parent.State).List()
	for _, info := range all {
		name := strconv.Itoa(int(info.User))
		if account, err := user.LookupId(name); err == nil {
			name = account.Username
		}
		fmt.Println(info.ID, name, info.Created.UTC().Format(time.RFC3339))
	}
	return err
}

type tokenRevoke struct {
	ID string `arg:"" help:"As in dshfs token list."`
}

func (c *tokenRevoke) Run(parent *tokenCommand) error { return token.Folder(parent.State).Revoke(c.ID) }
