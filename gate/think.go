package gate

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/fault"
)

// The limits of a grant that names none.
const (
	defaultMaxPromptLen = 256 << 10
	defaultMaxTokens    = 2048
)

// ThinkLimits bound one sys_llm_think.
type ThinkLimits struct {
	PromptBytes, Tokens int
	Approve             bool // once a turn
}

// CheckThink checks a think before it starts.
func CheckThink(d *adblob.Descriptor, account *Account, prompt string) (ThinkLimits, error) {
	i := slices.IndexFunc(d.Spec.Capabilities, func(c adblob.Capability) bool { return c.Syscall == adblob.Think })
	if i < 0 {
		return ThinkLimits{}, fault.New(fault.Denied, "the agent is not granted %s; add it to spec.capabilities and load it again", adblob.Think)
	}
	granted := d.Spec.Capabilities[i].Limits
	limits := ThinkLimits{
		PromptBytes: valueOr(granted[adblob.MaxPromptLen], defaultMaxPromptLen),
		Tokens:      valueOr(granted[adblob.MaxTokens], defaultMaxTokens),
		Approve:     d.Spec.Capabilities[i].Approve,
	}
	return limits, cmp.Or(limits.CheckLength(len(prompt)), CheckText(prompt), account.Check())
}

// CheckLength checks a prompt's bytes, or those that have come so far.
func (l ThinkLimits) CheckLength(bytes int) error {
	if bytes > l.PromptBytes {
		return fault.New(fault.TooLong, "the prompt is over the limit of %d bytes; shorten it, or raise %s in the descriptor", l.PromptBytes, adblob.MaxPromptLen)
	}
	return nil
}

// CheckText refuses bytes that are not text.
func CheckText(text string) error {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return fault.New(fault.Invalid, "the prompt is not UTF-8 text; if it is text in another encoding, convert it with iconv -t UTF-8")
	}
	return nil
}
