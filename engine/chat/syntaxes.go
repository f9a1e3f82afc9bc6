package chat

import (
	"maps"
	"slices"
)

// syntaxes are for the models whose templates don't write calls. The configuration can name one as a model's tool_format.
var syntaxes = map[string]syntax{
	"plain":    withJSON(`<tool_call>[{"name": "`, `", "arguments": `, `}, {"name": "`, `}]</tool_call>`),
	"granite3": withJSON(`<|tool_call|>[{"name": "`, `", "arguments": `, `}, {"name": "`, `}]`),
	"hermes": withJSON("<tool_call>\n{\"name\": \"", `", "arguments": `,
		"}\n</tool_call>\n<tool_call>\n{\"name\": \"", "}\n</tool_call>"),
	"llama3":  withJSON(`{"name": "`, `", "parameters": `, "", "}"),
	"mistral": withJSON("[TOOL_CALLS]", "[ARGS]", "[TOOL_CALLS]", ""),
	"qwen3-coder": withTags("<tool_call>\n<function=", ">\n", "<parameter=", ">\n", "\n</parameter>\n",
		"</function>\n</tool_call>", "\n"),
	"glm": withTags("<tool_call>", "", "<arg_key>", "</arg_key><arg_value>", "</arg_value>", "</tool_call>", ""),
	"gemma4": {
		open: "<|tool_call>call:", toKey: "{", toText: `:<|"|>`, toJSON: ":", endText: `<|"|>`, between: ",", quote: `<|"|>`,
		next: "}<tool_call|><|tool_call>call:", end: "}<tool_call|>",
		nextBare: "{}<tool_call|><|tool_call>call:", endBare: "{}<tool_call|>",
	},
}

// CallFormats returns the names that Options can have.
func CallFormats() []string { return slices.Sorted(maps.Keys(syntaxes)) }

// withJSON returns a syntax whose arguments are an object of JSON. next is empty if there can be only one call.
func withJSON(open, toArguments, next, end string) syntax {
	s := syntax{
		open: open, toKey: toArguments + `{"`, toText: `": "`, toJSON: `": `, endText: `"`, between: `, "`, escaped: true,
		end: "}" + end, endBare: toArguments + "{}" + end,
	}
	if next != "" {
		s.next = "}" + next
		s.nextBare = toArguments + "{}" + next
	}
	return s
}

// withTags returns a syntax that has tags around each key and value.
func withTags(open, endName, openKey, toValue, endValue, end, separator string) syntax {
	return syntax{
		open: open, toKey: endName + openKey, toText: toValue, toJSON: toValue, between: endValue + openKey,
		end: endValue + end, next: endValue + end + separator + open,
		endBare: endName + end, nextBare: endName + end + separator + open,
	}
}
