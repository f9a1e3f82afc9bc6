// Package audit is the form of audit records: how they are written, chained, read and verified.
package audit

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dshfs/dshfs/fault"
)

// TimeFormat is how records, events and traces write a time in UTC.
const TimeFormat = "2006-01-02T15:04:05.000Z"

// longestValue bounds what a model can make a record weigh.
const longestValue = 2048

var reasons = map[fault.Kind]string{
	fault.Denied: "NOT_GRANTED", fault.NotYours: "NOT_GRANTED", fault.Invalid: "MALFORMED", fault.TooLong: "TOO_LONG", fault.Exhausted: "QUOTA",
	fault.Busy: "QUEUE_FULL", fault.TimedOut: "TIMEOUT", fault.Cancelled: "CANCELLED", fault.Killed: "KILLED", fault.NotFound: "NOT_FOUND",
}

// Reason returns the word for why a syscall failed.
func Reason(syscall string, err error) string {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Reason != "" {
		return e.Reason
	}
	if syscall == "sys_llm_think" {
		return cmp.Or(reasons[fault.KindOf(err)], "ENGINE")
	}
	return cmp.Or(reasons[fault.KindOf(err)], "SERVICE")
}

// Fields are " KEY=value" pairs, with each value quoted if it needs it, so that no text can forge a line.
type Fields []byte

func (f Fields) key(key string) Fields { return append(append(append(f, ' '), key...), '=') }

// Text adds a field.
func (f Fields) Text(key, value string) Fields {
	if f = f.key(key); len(value) > longestValue {
		value = strings.ToValidUTF8(value[:longestValue], "") + "…"
	}
	if value == "" || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '=' || r == '"' || r == '\\' }) {
		return strconv.AppendQuote(f, value)
	}
	return append(f, value...)
}

// Number adds a field.
func (f Fields) Number(key string, value int64) Fields {
	return strconv.AppendInt(f.key(key), value, 10)
}

// An Actor is whom a record is about.
type Actor struct {
	ID, Owner uint32
	Name      string
}

// FormatID writes an agent's id.
func FormatID(id uint32) string { return "0x" + strconv.FormatUint(1<<32|uint64(id), 16)[1:] }

// Begin starts a line with the time and the agent's id.
func (a Actor) Begin() Fields {
	line := append(time.Now().UTC().AppendFormat(append(make([]byte, 0, 256), '['), TimeFormat), ']')
	return Fields(line).Text("AD", FormatID(a.ID))
}

// A Record is a line that is not yet in its chains.
type Record struct {
	Actor
	Text string
}

// Record words a syscall that has just ended with err.
func (a Actor) Record(syscall string, err error, fields Fields) Record {
	line := a.Begin().Text("SYSCALL", syscall)
	if err == nil {
		line = append(line.Text("STATUS", "SUCCESS"), fields...)
	} else {
		line = append(line.Text("STATUS", "FAILURE").Text("REASON", Reason(syscall, err)), fields...)
		line = line.Text("ERRNO", string(fault.KindOf(err))).Text("ERROR", err.Error())
	}
	return Record{a, string(line.Text("AGENT", a.Name))}
}

// An Entry is a line that has been read.
type Entry struct {
	Line   string // without its newline
	Time   time.Time
	Fields map[string]string
}

// Parse reads a line.
func Parse(line string) (e Entry, err error) {
	e = Entry{Line: strings.TrimRight(strings.TrimPrefix(line, "\uFEFF"), "\r\n"), Fields: map[string]string{}}
	stamp, rest, _ := strings.Cut(e.Line, " ")
	if e.Time, err = time.Parse("["+TimeFormat+"]", stamp); err != nil {
		return e, errors.New("it is not an audit record: it doesn't begin with a time")
	}
	for rest != "" {
		key, text, _ := strings.Cut(rest, "=")
		value, _, _ := strings.Cut(text, " ")
		n := len(value)
		if strings.HasPrefix(text, `"`) {
			quoted, _ := strconv.QuotedPrefix(text)
			value, err = strconv.Unquote(quoted)
			n = len(quoted)
		}
		if _, twice := e.Fields[key]; twice || n == 0 || err != nil {
			return e, fmt.Errorf("it is not an audit record: the field %.40q is malformed or repeated", key)
		}
		e.Fields[key], rest = value, strings.TrimPrefix(text[n:], " ")
	}
	return e, nil
}

// Stamp writes a time as records have it.
func Stamp(t time.Time) string { return t.UTC().Format(TimeFormat) }
