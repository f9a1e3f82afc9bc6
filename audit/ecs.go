package audit

import (
	"encoding/json"
	"strconv"
	"strings"
)

type conversion func(string) any

func asText(value string) any { return value }

func scaled(by float64) conversion {
	return func(value string) any {
		n, _ := strconv.ParseFloat(value, 64)
		return int64(n * by)
	}
}

func asList(value string) any {
	var items []string
	if json.Unmarshal([]byte(value), &items) != nil {
		return []string{value} // it was cut short
	}
	return items
}

// ecsFields are those that the Elastic Common Schema has a name for. The others become labels.
var ecsFields = map[string]struct {
	name    string
	convert conversion
}{
	"SYSCALL":     {"event.action", asText},
	"STATUS":      {"event.outcome", func(value string) any { return strings.ToLower(value) }},
	"REASON":      {"event.reason", asText},
	"TIME_MS":     {"event.duration", scaled(1e6)},
	"HASH":        {"event.hash", asText},
	"CHAIN":       {"event.id", asText},
	"ERRNO":       {"error.code", asText},
	"ERROR":       {"error.message", asText},
	"UID":         {"user.id", asText},
	"AD":          {"service.id", asText},
	"AGENT":       {"service.name", asText},
	"URL":         {"url.original", asText},
	"HTTP_STATUS": {"http.response.status_code", scaled(1)},
	"COST_KB":     {"network.bytes", scaled(1024)},
	"PATH":        {"file.path", asText},
	"ARGV":        {"process.args", asList},
	"EXIT":        {"process.exit_code", scaled(1)},
}

// ECS returns the entry as a document for Elasticsearch.
func (e Entry) ECS() map[string]any {
	document := map[string]any{"@timestamp": e.Time.Format(TimeFormat)}
	set := func(name string, value any) {
		object, path := document, strings.Split(name, ".")
		for _, key := range path[:len(path)-1] {
			if object[key] == nil {
				object[key] = map[string]any{}
			}
			object = object[key].(map[string]any)
		}
		object[path[len(path)-1]] = value
	}
	set("ecs.version", "8.11.0")
	set("event.kind", "event")
	set("event.dataset", "dshfs.audit")
	set("event.original", e.Line)
	for key, value := range e.Fields {
		if field, known := ecsFields[key]; known {
			set(field.name, field.convert(value))
		} else {
			set("labels."+strings.ReplaceAll(strings.ToLower(key), ".", "_"), value)
		}
	}
	return document
}
