package schema

import (
	"encoding/json"
	"slices"

	"github.com/dshfs/dshfs/plain"
)

// An object is one of JSON that keeps the order of its members, and their values as they were written.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

func readObject(text json.RawMessage) (o object, isObject bool) {
	for key, value := range plain.Members(text) {
		o = append(o, member{key, value})
	}
	return o, len(text) > 0 && text[0] == '{'
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o *object) set(key string, value json.RawMessage) {
	if i := o.index(key); i >= 0 {
		(*o)[i].value = value
		return
	}
	*o = append(*o, member{key, value})
}

func (o *object) remove(key string) {
	*o = slices.DeleteFunc(*o, func(m member) bool { return m.key == key })
}

func (o object) rename(old, key string) {
	if i := o.index(old); i >= 0 {
		o[i].key = key
	}
}

func (o object) text() json.RawMessage {
	text := []byte("{")
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, quoted(m.key)...)
		text = append(text, ':')
		text = append(text, m.value...)
	}
	return append(text, '}')
}

func quoted(text string) json.RawMessage { return []byte(plain.Spaced(text)) }

// mapItems changes each item of an array, and returns anything else as it is.
func mapItems(text json.RawMessage, change func(int, json.RawMessage) json.RawMessage) json.RawMessage {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil || items == nil {
		return text
	}
	for i, item := range items {
		items[i] = change(i, item)
	}
	return []byte(plain.Spaced(items))
}
