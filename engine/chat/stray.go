package chat

import (
	"encoding/json"
	"regexp"
	"strings"
)

var (
	objectStart = regexp.MustCompile(`\{\s*"(name|tool|arguments|parameters)"\s*:`)
	callMarkup  = regexp.MustCompile(`(?i)<[/|｜]*(tool[_▁]?calls?|function_calls?|tool_code|tool_response|python_tag)\b|\[TOOL_CALLS\]|<function=|<invoke name=|to=functions\.` +
		"|```tool_|" + `\bsys_\w+\s*(\(\s*(\w+\s*=|["'{\[])|\{)|"(name|tool|function)"\s*:\s*"sys_|(?m:^(Action|call):\s*sys_)`)
)

// StrayCalls finds the calls in a reply that has none in the model's own format. It reads those written
// as JSON, in a code fence or any tags. Any other attempt at one is unreadable, and must not pass for an answer.
func StrayCalls(text string) (calls []Call, unreadable bool) {
	const mostTries = 64 // each may read all the rest
	end := 0
	for _, at := range objectStart.FindAllStringIndex(text, mostTries) {
		var call struct {
			Name, Tool                  string
			Arguments, Parameters, Args json.RawMessage
		}
		values := json.NewDecoder(strings.NewReader(text[at[0]:]))
		if at[0] < end || values.Decode(&call) != nil || !strings.HasPrefix(call.Name+call.Tool, "sys_") {
			continue
		}
		arguments := string(call.Arguments) + string(call.Parameters) + string(call.Args)
		_ = json.Unmarshal([]byte(arguments), &arguments) // OpenAI's form has them in a string
		if arguments != "" {
			calls, end = append(calls, Call{Name: call.Name + call.Tool, Arguments: arguments}), at[0]+int(values.InputOffset())
		}
	}
	return calls, calls == nil && callMarkup.MatchString(text)
}
