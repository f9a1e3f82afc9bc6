package adblob

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
)

// Bounds on a descriptor's values.
const (
	MinPriority     = -10
	MaxPriority     = 10
	MinQuantum      = time.Millisecond
	MaxQuantum      = 10 * time.Second
	MaxPromptBytes  = 16 << 20
	maxCapabilities = 1024
	maxCalls        = 64
	maxAmount       = 1 << 40 // of any resource or limit, so that none overflows in another unit
)

// A Problem is a mistake in a descriptor.
type Problem struct {
	Line    int    // 0 if unknown
	Path    string // such as spec.capabilities[0].syscall
	Message string
}

func (p *Problem) Error() string {
	text := strings.TrimPrefix(p.Path+": "+p.Message, ": ")
	if p.Line > 0 {
		return fmt.Sprintf("line %d: %s", p.Line, text)
	}
	return text
}

// Refuse returns a Problem if wrong holds, and otherwise nil.
func Refuse(wrong bool, path, format string, args ...any) *Problem {
	if !wrong {
		return nil
	}
	return &Problem{Path: path, Message: fmt.Sprintf(format, args...)}
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// CheckName returns what is wrong with an agent's name, or nil.
func CheckName(path, name string) *Problem {
	return Refuse(!validName.MatchString(name), path,
		"%.80q is not a name; use 1 to 64 letters, digits, _, - and ., not starting with . or -", name)
}

// Check returns the first thing wrong with a descriptor, or nil. It also puts
// words whose case or order means nothing into their one form.
func (d *Descriptor) Check() *Problem {
	spec, learn := &d.Spec, d.Learning()
	problem := cmp.Or(
		Refuse(d.Metadata.Name == "", "metadata.name", "missing; add metadata: {name: NAME}"),
		CheckName("metadata.name", d.Metadata.Name),
		Refuse(len(spec.Capabilities) == 0, "spec.capabilities", "missing; add at least [{syscall: %s}]", Think),
		Refuse(len(spec.Capabilities) > maxCapabilities, "spec.capabilities", "more than %d", maxCapabilities),
		within("spec.priority", &spec.Priority, MinPriority, MaxPriority),
		within("spec.quantum_ns", new(cmp.Or(spec.QuantumNS, uint64(MinQuantum))), uint64(MinQuantum), uint64(MaxQuantum)),
		within("spec.sampling.temperature", spec.Sampling.Temperature, 0, 10),
		within("spec.sampling.top_p", spec.Sampling.TopP, 0, 1),
		within("spec.sampling.top_k", spec.Sampling.TopK, 1, 1000),
		within("spec.sampling.min_p", spec.Sampling.MinP, 0, 1),
		within("spec.sampling.presence_penalty", &spec.Sampling.PresencePenalty, -2, 2),
		within("spec.sampling.frequency_penalty", &spec.Sampling.FrequencyPenalty, -2, 2),
		checkStops(spec.Sampling.Stop),
		within("spec.sampling.reasoning_tokens", spec.Sampling.ReasoningTokens, 0, maxAmount),
		Refuse(spec.OutputSchema != nil && spec.OutputSchema[0] != '{', "spec.output_schema", "must be a JSON Schema, such as {type: object}"),
		within("spec.tool_use.min_calls", &spec.ToolUse.MinCalls, 0, maxCalls),
		within("spec.tool_use.max_parallel", &spec.ToolUse.MaxParallel, 0, maxCalls),
		within("spec.learn.retries", &learn.Retries, 0, maxCalls),
		within("spec.learn.threshold", learn.Threshold, -1, 1),
		spec.Context.check(),
		spec.Resources.check(),
	)
	return cmp.Or(problem, d.EachGrant(func(at string, c *Capability) *Problem { return c.check(at) }))
}

func checkStops(stops []string) *Problem {
	const most, longest = 16, 256
	isUnfit := func(stop string) bool { return stop == "" || len(stop) > longest }
	return Refuse(len(stops) > most || slices.ContainsFunc(stops, isUnfit),
		"spec.sampling.stop", "takes up to %d texts, each of 1 to %d bytes", most, longest)
}

// EachGrant returns the first problem that check finds.
func (d *Descriptor) EachGrant(check func(at string, c *Capability) *Problem) (problem *Problem) {
	for i := 0; problem == nil && i < len(d.Spec.Capabilities); i++ {
		problem = check(fmt.Sprintf("spec.capabilities[%d]", i), &d.Spec.Capabilities[i])
	}
	return problem
}

func within[T cmp.Ordered](path string, value *T, least, most T) *Problem {
	if value == nil {
		return nil
	}
	inside := least <= *value && *value <= most // which NaN is not
	return Refuse(!inside, path, "%v is not between %v and %v", *value, least, most)
}

var histories = []string{"keep", "none"}

func (c *Context) check() *Problem {
	if c.History == "" {
		return nil
	}
	return oneOf("spec.context.history", "value", &c.History, histories)
}

// PeriodLength returns how often quotas start again, or 0 for never.
func (r *Resources) PeriodLength() time.Duration {
	period, _ := time.ParseDuration(r.Period)
	return period
}

func (r *Resources) check() *Problem {
	for name, field := range fieldsOf(reflect.ValueOf(r).Elem()) {
		if field.CanUint() && name != "cpu_time_ns" && field.Uint() > maxAmount {
			return within("spec.resources."+name, new(field.Uint()), 1, maxAmount)
		}
	}
	r.Period = strings.ToLower(r.Period)
	return Refuse(r.Period != "" && r.Period != "never" && r.PeriodLength() < time.Second, "spec.resources.period",
		"%.40q is not a period; write never, or at least 1s in s, m or h (not days), such as 30m or 24h", r.Period)
}

// CheckSyscall returns what is wrong with a syscall's name, or nil. It also lowers its case.
func CheckSyscall(path string, name *string) *Problem {
	var names []string
	for _, s := range syscalls {
		names = append(names, s.name)
	}
	return oneOf(path, "syscall", name, names)
}

func (c *Capability) check(path string) *Problem {
	if problem := cmp.Or(
		Refuse(c.Syscall == "", path+".syscall", "missing; name one, such as %s", Think),
		CheckSyscall(path+".syscall", &c.Syscall),
	); problem != nil {
		return problem
	}
	s := syscalls[syscallIndex(c.Syscall)]

	for i := range c.Params {
		if problem := oneOf(fmt.Sprintf("%s.params[%d]", path, i), "param", &c.Params[i], s.params); problem != nil {
			return problem
		}
	}
	c.Params = s.paramsOf(s.mask(c.Params))

	for _, name := range slices.Sorted(maps.Keys(c.Limits)) {
		most := uint64(maxAmount)
		if name == MaxPromptLen {
			most = MaxPromptBytes
		}
		at := path + ".limits." + name
		if problem := cmp.Or(oneOf(at, "limit", new(name), s.limits), within(at, new(c.Limits[name]), 1, most)); problem != nil {
			return problem
		}
	}
	for name, field := range fieldsOf(reflect.ValueOf(c).Elem()) {
		if problem := cmp.Or(
			Refuse(!field.IsZero() && !s.takes(name), path+"."+name, "means nothing to %s; remove it", s.name),
			Refuse(field.IsZero() && slices.Contains(s.required, name), path+"."+name, "missing; %s needs it", s.name),
		); problem != nil {
			return problem
		}
	}
	return nil
}

// oneOf lowers a word's case, and refuses it with the nearest choice if it is none of them.
func oneOf(path, what string, word *string, choices []string) *Problem {
	if *word = strings.ToLower(*word); slices.Contains(choices, *word) {
		return nil
	}
	if len(choices) == 0 {
		return Refuse(true, path, "there is no %s here; remove it", what)
	}
	given := fmt.Sprintf("%.40s", *word)
	nearest := slices.MinFunc(choices, func(a, b string) int {
		return levenshtein.ComputeDistance(given, a) - levenshtein.ComputeDistance(given, b)
	})
	return Refuse(true, path, "unknown %s %q; did you mean %s? (one of: %s)", what, given, nearest, strings.Join(choices, ", "))
}

// fieldsOf yields a struct's fields by their names in a descriptor.
func fieldsOf(v reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for field, value := range v.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !yield(name, value) {
				return
			}
		}
	}
}
