package chat

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/plain"
)

// StrayCalls finds the calls in a reply that has none in the model's own format. It reads a reply that is
// nothing but calls: in another model's format, or as JSON in a code fence or any tags. Amid other text a call may be
// only quoted, so that, like any other attempt at one, is unreadable: it must neither run nor pass for an answer.
//
// request is all that was asked of the model, which tells JSON that is an answer from JSON that is meant as a call.
func StrayCalls(text string, tools []Tool, request string) (calls []Call, unreadable bool) {
	if before, calls := CallsAtEnd(text, tools); calls != nil && strings.TrimSpace(before) == "" {
		return calls, false
	}
	objects, alone := objectsIn(text)
	for _, object := range objects {
		calls = append(calls, asCall(object))
	}
	if alone && mayAllRun(calls, tools) {
		return calls, false
	}
	if asksForJSON.MatchString(request) && alone && objects != nil {
		return nil, slices.ContainsFunc(calls, func(c Call) bool { return mayAllRun([]Call{c}, tools) })
	}
	isSetApart := alone || strings.Contains(text, "```") && !asksForJSON.MatchString(request)
	return nil, hasShapeOfCall(text, tools) || isSetApart && slices.ContainsFunc(objects, func(object json.RawMessage) bool {
		return alone && asCall(object).Name != "" || hasArguments(object, tools, alone)
	})
}

var asksForJSON = regexp.MustCompile(`(?i)(^|[^.\w])json\b`)

// CallsAtEnd returns the calls that a text ends with, in any format that has a name, and what comes before them.
func CallsAtEnd(text string, tools []Tool) (before string, calls []Call) {
	for _, name := range CallFormats() {
		if before, calls := new(syntaxes[name]).parse(text, tools); mayAllRun(calls, tools) {
			return before, calls
		}
	}
	return text, nil
}

func isOffered(name string, tools []Tool) bool {
	return slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == name })
}

// mayAllRun lets a syscall that is not offered through, for the gate to refuse.
func mayAllRun(calls []Call, tools []Tool) bool {
	isStrange := func(c Call) bool { return !isOffered(c.Name, tools) && !strings.HasPrefix(c.Name, "sys_") }
	return calls != nil && !slices.ContainsFunc(calls, isStrange)
}

var (
	callMarkup = regexp.MustCompile(`(?i)<[/|｜]*(DSML｜)?(tool[_▁]?calls?|function_calls?|tool_code|tool_response|python_tag)(\b|_)|` +
		`\[TOOL_CALLS\]|<function=|invoke name=|to=functions\.|` + "```tool_")

	// Each of these finds the name in one shape of call. A tool's name may be a common word, or a function
	// of some language, so in the middle of a line only a syscall's counts.
	callShapes = []*regexp.Regexp{
		regexp.MustCompile(`\b(sys_\w+)\s*(?:\(\s*(?:\w+\s*=|["'{\[])|\{)`),
		regexp.MustCompile("(?m)^[\\s`\\[]*([\\w.-]+)\\s*(?:\\(\\s*(?:\\w+\\s*=|[\"'{\\[])|\\{\\s*[\"'])"),
		regexp.MustCompile("^[\\s`\\[]*([\\w.-]+)\\(.*\\)[\\s`\\]]*$"),
		regexp.MustCompile(`(?m)^\s*<([\w.-]+)>\s*<`),
		regexp.MustCompile(`["'](?:name|tool|tool_name|function|action)["']\s*:\s*["']([\w./-]+)`),
		regexp.MustCompile(`(?m)^(?:Action|call):\s*([\w.-]+)`),
	}
)

func hasShapeOfCall(text string, tools []Tool) bool {
	namesTool := func(match []string) bool { return isOffered(match[1], tools) }
	for _, shape := range callShapes {
		if slices.ContainsFunc(shape.FindAllStringSubmatch(text, -1), namesTool) {
			return true
		}
	}
	return callMarkup.MatchString(text)
}

var (
	objectStart = regexp.MustCompile(`\{\s*"`)
	wrapping    = regexp.MustCompile("^([\\s,;\\[\\]]|```\\w*|<[^<>\\s]*>|\\[[A-Z_]+\\])*$")
)

// objectsIn returns the outermost objects of JSON in a text, and whether it has nothing else.
func objectsIn(text string) (objects []json.RawMessage, alone bool) {
	const mostTries = 256 // Each may read to the text's end.
	alone = true
	for range mostTries {
		at := objectStart.FindStringIndex(text)
		if at == nil {
			break
		}
		alone = alone && wrapping.MatchString(text[:at[0]])
		text = text[at[0]:]
		if jsonLength(text) < 0 {
			text = escapeWhiteSpace(text)
		}
		n := jsonLength(text)
		if n > 0 {
			objects = append(objects, []byte(text[:n]))
		}
		alone = alone && n > 0
		text = text[max(n, 1):]
	}
	return objects, alone && wrapping.MatchString(text)
}

// asCall returns an object's name and arguments, under whichever keys it has them. If it is no call, the name is empty.
func asCall(object json.RawMessage) Call {
	var call Call
	for key, value := range plain.Members(object) {
		switch key {
		case "name", "tool", "tool_name":
			call.Name = plain.Unquoted(value)
		case "arguments", "parameters", "args", "input":
			call.Arguments = cmp.Or(plain.Unquoted(value), string(value)) // OpenAI's form has them in a string.
		case "function":
			call = asCall(value)
		case "id", "type":
		default:
			return Call{} // It may be an argument, and must not be dropped.
		}
	}
	if call.Arguments == "" {
		return Call{}
	}
	return call
}

// hasArguments reports whether an object, or one in it, has all that some tool requires.
func hasArguments(object json.RawMessage, tools []Tool, alone bool) bool {
	keys := map[string]bool{}
	for key, value := range plain.Members(object) {
		keys[key] = true
		for inner := range plain.Members(value) {
			keys[inner] = true
		}
	}
	return slices.ContainsFunc(tools, func(t Tool) bool {
		required := t.Parameters.Tree.Required
		isTelling := len(required) > 1 || len(required) == 1 && alone && len(keys) == 1
		return isTelling && !t.Unlisted && !slices.ContainsFunc(required, func(key string) bool { return !keys[key] })
	})
}
