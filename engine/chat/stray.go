package chat

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/plain"
)

var (
	objectStart = regexp.MustCompile(`\{\s*"`)
	wrapping    = regexp.MustCompile("^([\\s,;\\[\\]]|```\\w*|<[^<>\\s]*>|\\[[A-Z_]+\\])*$")
	callMarkup  = regexp.MustCompile(`(?i)<[/|｜]*(tool[_▁]?calls?|function_calls?|tool_code|tool_response|python_tag)\b|` +
		`\[TOOL_CALLS\]|<function=|<invoke name=|to=functions\.|` + "```tool_")

	// Each of these finds the name in one shape of call.
	callShapes = []*regexp.Regexp{
		regexp.MustCompile(`([\w.-]+)(?:\(\s*(?:\w+\s*=|["'{\[])|\s*\{\s*["'])`),
		regexp.MustCompile(`\b(\w+_\w+)\s*\{`),
		regexp.MustCompile(`["'](?:name|tool|tool_name|function|action)["']\s*:\s*["']([\w./-]+)`),
		regexp.MustCompile(`(?m)^(?:Action|call):\s*([\w.-]+)`),
		regexp.MustCompile("^[\\s`]*([\\w.-]+)\\(\\)[\\s`]*$"),
	}
)

// StrayCalls finds the calls in a reply that has none in the model's own format. It reads a reply that is
// nothing but calls: in another model's format, or as JSON in a code fence or any tags. Amid other text a call may
// be only quoted, so that, like any other attempt at one, is unreadable: it must neither run nor pass for an answer.
//
// request is all that was asked of the model, which tells JSON that is an answer from arguments without a name.
func StrayCalls(text string, tools []Tool, request string) (calls []Call, unreadable bool) {
	isOffered := func(name string) bool { return slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == name }) }
	isStrange := func(c Call) bool { return !isOffered(c.Name) && !strings.HasPrefix(c.Name, "sys_") }
	allOffered := func(calls []Call) bool { return calls != nil && !slices.ContainsFunc(calls, isStrange) }
	for _, name := range CallFormats() {
		if remark, calls := new(syntaxes[name]).parse(text, tools); allOffered(calls) && strings.TrimSpace(remark) == "" {
			return calls, false
		}
	}
	objects, alone := objectsIn(text)
	for _, object := range objects {
		calls = append(calls, asCall(object))
	}
	if alone && allOffered(calls) {
		return calls, false
	}

	for _, shape := range callShapes {
		if slices.ContainsFunc(shape.FindAllStringSubmatch(text, -1), func(match []string) bool { return isOffered(match[1]) }) {
			return nil, true
		}
	}
	asksForJSON := strings.Contains(strings.ToLower(request), "json")
	for i, object := range objects {
		hasShapeOfCall := alone && calls[i].Name != "" && calls[i].Arguments != ""
		isSetApart := alone || strings.Contains(text, "```")
		if !asksForJSON && (hasShapeOfCall || isSetApart && hasArguments(object, tools, alone)) {
			return nil, true
		}
	}
	return nil, callMarkup.MatchString(text)
}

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

// asCall returns an object's name and arguments, under whichever keys it has them. Without a name it is no call.
func asCall(object json.RawMessage) Call {
	var call Call
	for key, value := range plain.Members(object) {
		switch key {
		case "name", "tool", "tool_name":
			call.Name = unquoted(value)
		case "arguments", "parameters", "args", "input":
			call.Arguments = cmp.Or(unquoted(value), string(value)) // OpenAI's form has them in a string.
		case "function":
			call = asCall(value)
		case "id", "type":
		default:
			return Call{} // It may be an argument, and must not be dropped.
		}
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
