package main

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/client"
)

//go:embed init.yaml
var firstDescriptor string

type initCommand struct {
	Name string `arg:"" help:"Of the agent."`
}

func (c *initCommand) Run() error {
	name := strings.TrimSuffix(c.Name, ".yaml")
	if problem := adblob.CheckName("", name); problem != nil {
		return problem
	}
	file, err := os.OpenFile(name+".yaml", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s.yaml exists already; choose another name", name)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Replace(firstDescriptor, "NAME", name, 1))
	if err = cmp.Or(err, file.Close(), os.WriteFile("dshfs.schema.json", adblob.Schema(), 0o666)); err != nil {
		return err
	}
	tree, _ := client.Find(os.Getenv("DSHFS_DIR"))
	fmt.Printf("Wrote %s.yaml, and dshfs.schema.json for your editor. Next:\n  cat %[1]s.yaml > %s\n  dshfs ask %[1]s\n", name, cmp.Or(tree, "MOUNT").Path("load"))
	return nil
}
