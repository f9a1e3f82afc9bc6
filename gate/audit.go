package gate

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/fault"
)

// TimeFormat is how records and traces write a time in UTC.
const TimeFormat = "2006-01-02T15:04:05.000Z"

var reasons = map[fault.Kind]string{
	fault.Denied: "NOT_GRANTED", fault.Invalid: "MALFORMED", fault.TooLong: "TOO_LONG", fault.Exhausted: "QUOTA",
	fault.Busy: "QUEUE_FULL", fault.TimedOut: "TIMEOUT", fault.Cancelled: "CANCELLED", fault.Killed: "KILLED", fault.Failed: "ENGINE",
}

// A Field is a key in upper case, and its value.
type Field struct {
	Key   string
	Value any
}

// FormatID writes an agent's id.
func FormatID(id uint32) string { return fmt.Sprintf("0x%08x", id) }

// Record returns the audit line of a syscall that has just ended with err.
func Record(agent uint32, syscall string, err error, fields ...Field) string {
	all := []Field{{"AD", FormatID(agent)}, {"SYSCALL", syscall}, {"STATUS", "SUCCESS"}}
	if err != nil {
		all[2].Value = "FAILURE"
		all = append(all, Field{"REASON", reasons[fault.KindOf(err)]})
		fields = append(fields, Field{"ERROR", err})
	}
	line := append(time.Now().UTC().AppendFormat([]byte{'['}, TimeFormat), ']')
	for _, field := range append(all, fields...) {
		value := fmt.Sprint(field.Value)
		if quoted := strconv.Quote(value); value == "" || len(quoted) != len(value)+2 || strings.ContainsAny(value, " =") {
			value = quoted
		}
		line = fmt.Appendf(line, " %s=%s", field.Key, value)
	}
	return string(line) + "\n"
}
