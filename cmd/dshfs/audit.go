package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dshfs/dshfs/audit"
	"github.com/dshfs/dshfs/client"
	"github.com/dshfs/dshfs/plain"
)

type auditCommand struct {
	Source  string        `arg:"" optional:"" env:"DSHFS_DIR" help:"A mount, an agent's folder, a copy of an audit file, or - for standard input; the default is the one mount that you have."`
	Follow  bool          `short:"f" help:"Wait for more records."`
	Verify  bool          `help:"Check the hash chains, and print only the outcome."`
	JSON    bool          `help:"Write JSON lines with the field names of the Elastic Common Schema."`
	Bulk    bool          `help:"The same, each after an action for Elasticsearch's /INDEX/_bulk."`
	Prune   string        `type:"existingfile" placeholder:"COPY" help:"Delete the records that this copy of the audit's start has."`
	Agent   string        `placeholder:"NAME|ID" group:"Filters"`
	Syscall string        `placeholder:"NAME" group:"Filters"`
	Status  string        `enum:",success,failure,SUCCESS,FAILURE" default:"" placeholder:"success|failure" group:"Filters"`
	Reason  string        `placeholder:"WORD" group:"Filters" help:"Such as NOT_GRANTED."`
	Since   time.Duration `placeholder:"1h" group:"Filters" help:"Only records that are younger."`
	Before  time.Duration `placeholder:"720h" group:"Filters" help:"Stop at the first record that is younger."`
}

func (c *auditCommand) Run(ctx context.Context) error {
	file, err := c.open()
	if err != nil {
		return err
	}
	defer file.Close()
	if c.Prune != "" {
		return pruneAudit(ctx, file, c.Prune)
	}
	_, statErr := os.Stat(filepath.Join(filepath.Dir(file.Name()), "turns"))
	verifier := audit.Verifier{OneAgent: c.Agent != "" || statErr == nil}
	out, since := bufio.NewWriter(os.Stdout), time.Now().Add(-c.Since)
	defer out.Flush()

	var last audit.Entry
	records, note := 0, ""
	err = eachLine(ctx, file, c.Follow, out.Flush, func(line string) error {
		entry, err := audit.Parse(line)
		if err != nil {
			return err
		}
		if c.Before != 0 && time.Since(entry.Time) < c.Before {
			return io.EOF
		}
		if last = entry; !entry.IsAnchor() {
			records++
		} else if records == 0 {
			note = "; those before them were pruned"
		}
		if c.Verify {
			return verifier.Add(last)
		}
		if !c.wants(last.Fields) || c.Since != 0 && last.Time.Before(since) {
			return nil
		}
		return c.print(out, last)
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	if c.Verify && records == 0 {
		fmt.Fprintln(out, "0 records"+note)
	} else if c.Verify {
		fmt.Fprintf(out, "%d records verified; the last has HASH=%s CHAIN=%s%s\n", records, last.Fields["HASH"], plain.Line(last.Fields["CHAIN"]), note)
	}
	return out.Flush()
}

func (c *auditCommand) open() (*os.File, error) {
	path := c.Source
	if path == "-" {
		return os.Stdin, nil
	}
	if path == "" {
		tree, err := client.Find("")
		if path = string(tree); err != nil {
			return nil, err
		}
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "audit")
	}
	return os.Open(path)
}

func (c *auditCommand) wants(fields map[string]string) bool {
	fits := func(wanted, key string) bool { return wanted == "" || strings.EqualFold(wanted, fields[key]) }
	return (c.Agent == fields["AGENT"] || fits(c.Agent, "AD")) && fits(c.Syscall, "SYSCALL") && fits(c.Status, "STATUS") && fits(c.Reason, "REASON")
}

func (c *auditCommand) print(out io.Writer, e audit.Entry) error {
	if !c.JSON && !c.Bulk {
		_, err := fmt.Fprintln(out, plain.Line(e.Line))
		return err
	}
	encoder := json.NewEncoder(out)
	if c.Bulk { // with its id, a record that is sent twice is stored once
		_ = encoder.Encode(map[string]any{"create": map[string]string{"_id": e.Fields["CHAIN"]}})
	}
	return encoder.Encode(e.ECS())
}

// eachLine passes on the lines that are not blank. To follow, it looks for more a few times a second, as tail does.
func eachLine(ctx context.Context, file io.Reader, follow bool, idle func() error, take func(string) error) error {
	lines, line := bufio.NewReaderSize(file, 64<<10), ""
	for n := 1; ctx.Err() == nil; {
		more, err := lines.ReadString('\n')
		line += more
		atEnd := errors.Is(err, io.EOF)
		if atEnd && follow {
			err = idle()
			time.Sleep(100 * time.Millisecond)
		} else if err == nil || atEnd {
			if strings.TrimSpace(line) != "" {
				if err := take(line); err != nil {
					return fmt.Errorf("line %d: %w", n, err)
				}
			}
			n, line = n+1, ""
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if follow {
		return nil
	}
	return ctx.Err()
}
