package chat

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	objectStart = regexp.MustCompile(`\{\s*"(name|tool|arguments|parameters)"\s*:`)
	wrapping    = regexp.MustCompile("^([\\s,;\\[\\]]|```\\w*|<[^<>\\s]*>|\\[[A-Z_]+\\])*$")
	callMarkup  = regexp.MustCompile(`(?i)<[/|｜]*(tool[_▁]?calls?|function_calls?|tool_code|tool_response|python_tag)\b|\[TOOL_CALLS\]|<function=|<invoke name=|to=functions\.|` + "```tool_")
	callShape   = regexp.MustCompile(`\b(\w+)\s*(?:\(\s*(?:\w+\s*=|["'{\[])|\{)|"(?:name|tool|function)"\s*:\s*"(\w+)|(?m:^(?:Action|call):\s*(\w+))`)
)

// StrayCalls finds the calls in a reply that has none in the model's own format. It reads a reply that
// is nothing but calls as JSON, in a code fence or any tags. Amid other text a call may be only quoted,
// so that, like any other attempt at one, is unreadable: it must neither run nor pass for an answer.
func StrayCalls(text string, tools []Tool) (calls []Call, unreadable bool) {
	rest := text
	for at := objectStart.FindStringIndex(rest); at != nil && wrapping.MatchString(rest[:at[0]]); at = objectStart.FindStringIndex(rest) {
		var call struct {
			Name, Tool                  string
			Arguments, Parameters, Args json.RawMessage
		}
		values := json.NewDecoder(strings.NewReader(rest[at[0]:]))
		if values.Decode(&call) != nil || !strings.HasPrefix(call.Name+call.Tool, "sys_") {
			break
		}
		arguments := string(call.Arguments) + string(call.Parameters) + string(call.Args)
		_ = json.Unmarshal([]byte(arguments), &arguments) // OpenAI's form has them in a string
		calls, rest = append(calls, Call{Name: call.Name + call.Tool, Arguments: arguments}), rest[at[0]+int(values.InputOffset()):]
	}
	if calls != nil && wrapping.MatchString(rest) {
		return calls, false
	}
	return nil, callMarkup.MatchString(text) || slices.ContainsFunc(callShape.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return slices.ContainsFunc(tools, func(t Tool) bool { return slices.Contains(match[1:], t.Name) })
	})
}
