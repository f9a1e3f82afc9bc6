package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/rivo/uniseg"

	"github.com/dshfs/dshfs/plain"
)

type column struct {
	title string
	width int // negative to align left
	text  func(agent) string
}

func count(key string) func(agent) string {
	return func(a agent) string { return short(a.number(key)) }
}

func short(n int64) string {
	if n < 100_000 {
		return fmt.Sprint(n)
	}
	return strings.ReplaceAll(humanize.SIWithDigits(float64(n), 1, ""), " ", "")
}

func quota(used, limit string) func(agent) string {
	return func(a agent) string {
		if a.number(limit) == 0 {
			return short(a.number(used))
		}
		return fmt.Sprintf("%s %3d%%", short(a.number(used)), 100*a.number(used)/a.number(limit))
	}
}

func state(a agent) string {
	if a.approvals > 0 {
		return "APPROVAL"
	}
	return a.fields["state"]
}

// columns follow the name, and a narrow terminal loses the last ones.
var columns = []column{
	{"STATE", -12, state},
	{"PRI", 3, count("priority")},
	{"TOK/S", 6, func(a agent) string { return fmt.Sprintf("%.0f", a.rate) }},
	{"TURNS", 6, count("turns")},
	{"OPEN", 4, count("open")},
	{"CACHE", 6, count("cached")},
	{"SHARED", 6, count("shared")},
	{"TOKENS", 11, quota("tokens", "tokens_limit")},
	{"NETWORK", 11, quota("network", "network_limit")},
}

// arrange puts those first that need a person, and then those with work.
func (s *sample) arrange() {
	slices.SortStableFunc(s.agents, func(a, b agent) int {
		return cmp.Or(min(b.approvals, 1)-min(a.approvals, 1), int(min(b.number("open"), 1)-min(a.number("open"), 1)))
	})
}

func (s *sample) heading() []string {
	pair := func(key string) string { return strings.Replace(s.status[key], " ", "/", 1) }
	lines := []string{
		fmt.Sprintf("%.0f tok/s, %s agents, %s thinking, %s waiting, %d to approve", s.rate, s.status["agents"], s.status["thinking"], s.status["waiting_io"], len(s.approvals)),
		s.status["model"] + " on " + cmp.Or(s.status["device"], s.status["model_server"]),
	}
	if s.status["cache_tokens"] != "" {
		lines = append(lines, fmt.Sprintf("cache %s tokens, swap %s MB RAM, %s MB disk", pair("cache_tokens"), pair("swap_ram_mb"), pair("swap_disk_mb")))
	}
	lines = append(lines, s.gpus...)
	for i := range lines {
		lines[i] = plain.Line(lines[i])
	}
	return append(lines, "")
}

// table returns the titles, and a line for each of some of the agents.
func (s *sample) table(shown []agent, width int) []string {
	nameWidth := len("NAME")
	for _, a := range s.agents {
		nameWidth = max(nameWidth, min(len(a.name()), width/3))
	}
	lines := []string{fmt.Sprintf("%-*s", nameWidth, "NAME")}
	for _, a := range shown {
		name := a.name()
		if len(name) > nameWidth { // names that are alike mostly differ at their ends
			name = "…" + name[len(name)-max(nameWidth-1, 0):]
		}
		lines = append(lines, fmt.Sprintf("%-*s", nameWidth, name))
	}
	for _, c := range columns {
		if len(lines[0])+1+max(c.width, -c.width) > width {
			break
		}
		lines[0] += fmt.Sprintf(" %*s", c.width, c.title)
		for i, a := range shown {
			lines[i+1] += fmt.Sprintf(" %*s", c.width, c.text(a))
		}
	}
	return lines
}

// wrap breaks text into lines of a width, and loses none of it.
func wrap(text string, width int) (lines []string) {
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(text, "\t", `\t`), "\n") {
		line, used := "", 0
		for letters := uniseg.NewGraphemes(paragraph); letters.Next(); {
			if used+letters.Width() > width {
				lines, line, used = append(lines, line), "", 0
			}
			line, used = line+letters.Str(), used+letters.Width()
		}
		lines = append(lines, line)
	}
	return lines
}
