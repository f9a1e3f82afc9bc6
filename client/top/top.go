// Package top shows the agents of a tree as they run, and controls them by keys.
package top

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/dshfs/dshfs/client"
)

// Print writes one view, with the rates of one interval.
func Print(out io.Writer, tree client.Folder, interval time.Duration) error {
	const wide = 200
	s, err := take(tree, sample{})
	if err == nil {
		time.Sleep(interval)
		s, err = take(tree, s)
	}
	if err == nil {
		s.arrange()
		_, err = fmt.Fprintln(out, strings.Join(append(s.heading(), s.table(s.agents, wide)...), "\n"))
	}
	return err
}

type view struct {
	sample
	tree   client.Folder
	screen tcell.Screen

	selected string // an agent's name
	top      int    // the first row on the screen
	message  string
	question *question
}

// A question takes the screen until it is answered.
type question struct {
	text     string
	yes, no  func() error // no may be nil
	scrolled int
	seen     bool // to its end
}

// Run takes the terminal until q is pressed or ctx ends.
func Run(ctx context.Context, tree client.Folder, interval time.Duration) error {
	screen, err := tcell.NewScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return fmt.Errorf("%w; check TERM, or use --once", err)
	}
	defer screen.Fini()
	events := make(chan tcell.Event)
	go screen.ChannelEvents(events, ctx.Done())
	v, ticks := &view{tree: tree, screen: screen}, time.Tick(interval)
	for err = v.refresh(); err == nil; {
		v.draw()
		select {
		case <-ticks:
			err = v.refresh()
		case event := <-events:
			if key, isKey := event.(*tcell.EventKey); event == nil || isKey && !v.press(key) {
				return nil
			}
		}
	}
	return err
}

func (v *view) refresh() (err error) {
	v.sample, err = take(v.tree, v.sample)
	v.arrange()
	return err
}

func (v *view) row() int {
	return max(0, slices.IndexFunc(v.agents, func(a agent) bool { return a.name() == v.selected }))
}

func (v *view) draw() {
	v.screen.Clear()
	defer v.screen.Show()
	width, height := v.screen.Size()
	put := func(y int, text string, style tcell.Style) {
		v.screen.PutStrStyled(0, y, fmt.Sprintf("%-*s", width, text), style)
	}
	plain := tcell.StyleDefault

	if q := v.question; q != nil {
		lines, keys := wrap(q.text, width), "y yes  n no  esc back"
		q.scrolled = max(0, min(q.scrolled, len(lines)-height+1))
		if q.seen = q.seen || q.scrolled+height-1 >= len(lines); !q.seen {
			keys = "space more  n no  esc back"
		}
		for y, line := range lines[q.scrolled:min(len(lines), q.scrolled+max(0, height-1))] {
			put(y, line, plain)
		}
		put(height-1, keys, plain.Reverse(true))
		return
	}

	heading, row := v.heading(), v.row()
	for y, line := range heading {
		put(y, line, plain)
	}
	room := max(1, height-len(heading)-2)
	v.top = max(0, min(v.top, row, len(v.agents)-room), row-room+1)
	for y, line := range v.table(v.agents[v.top:min(len(v.agents), v.top+room)], width) {
		put(len(heading)+y, line, plain.Bold(y == 0).Reverse(y == 1+row-v.top))
	}
	if len(v.agents) > 0 {
		v.selected = v.agents[row].name()
	}
	keys := "p pause/resume  c cancel  +/- priority  a approve  q quit"
	if len(keys) > width {
		keys = "Pause Cancel +/- Approve Quit"
	}
	put(height-1, cmp.Or(v.message, keys), plain.Reverse(true))
}
