package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/client"
)

type adgenCommand struct {
	Input    *os.File `short:"i" required:"" placeholder:"FILE" help:"A descriptor as YAML, JSON or a blob; - for standard input."`
	Output   string   `short:"o" placeholder:"FILE" help:"Where to write; the default is standard output."`
	Validate bool     `xor:"mode" help:"Make the loader's checks, and write nothing."`
	Decode   bool     `xor:"mode" help:"Write YAML in place of a blob."`
}

func (c *adgenCommand) Run() error {
	data, err := io.ReadAll(io.LimitReader(c.Input, adblob.MaxSize+1))
	if err != nil {
		return err
	}
	read := adblob.Read
	if c.Validate {
		read = agent.ReadDescriptor
	}
	d, err := read(data)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Input.Name(), err)
	}
	if c.Validate {
		return nil
	}
	if data = d.Blob(); c.Decode {
		data = d.YAML()
	}
	return c.write(data)
}

func (c *adgenCommand) write(data []byte) error {
	if c.Output == "" || c.Output == "-" {
		if !c.Decode && client.IsTerminal(os.Stdout) {
			return errors.New("a blob is not for a terminal; name a file with --output")
		}
		_, err := os.Stdout.Write(data)
		return err
	}
	input, _ := c.Input.Stat()
	if output, err := os.Stat(c.Output); err == nil && os.SameFile(input, output) {
		return fmt.Errorf("%s is the input; name another file with --output", c.Output)
	}
	return os.WriteFile(c.Output, data, 0o666)
}
