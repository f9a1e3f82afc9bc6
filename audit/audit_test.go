package audit

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNoTextCanForgeARecord(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "x\n[0] AD=1", "\x1b[2J", " HASH=0 CHAIN=0", `"`, "\xff", "\u202e"}))
	rapid.Check(t, func(t *rapid.T) {
		syscall, value, cause := text.Draw(t, "syscall"), text.Draw(t, "value"), text.Draw(t, "cause")
		line := Actor{ID: 0x1a2b, Name: "a"}.Record(syscall, errors.New(cause), Fields{}.Text("A", value)).Seal("", "")
		e, err := Parse(line)
		hash, chain := Links(line)
		if err != nil || strings.ContainsAny(e.Line, "\n\x1b\u202e") || new(Verifier).Add(e) != nil || hash != e.Fields["HASH"] || chain != e.Fields["CHAIN"] ||
			e.Fields["AD"] != "0x00001a2b" || e.Fields["SYSCALL"] != syscall || e.Fields["STATUS"] != "FAILURE" || e.Fields["A"] != value || e.Fields["ERROR"] != cause {
			t.Fatalf("%q reads as %q, %v", line, e.Fields, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	sealed := Actor{ID: 1, Name: "a"}.Record("sys_exec", nil, Fields{}.Text("ARGV", `["ls"]`).Number("EXIT", 0)).Seal("", "")
	_, rest, _ := strings.Cut(sealed, " ")
	f.Add("[2027-01-02T14:23:45.123Z] " + rest)
	f.Fuzz(func(t *testing.T, line string) {
		if e, err := Parse(line); err == nil && (new(Verifier).Add(e) == nil || e.ECS()["event"] == nil) {
			t.Error("a line with another time verifies, or has no event")
		}
	})
}
