package fs

import (
	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/plain"
)

var lessonVerbs = []verb{
	{name: "add", argument: "RULE", ownersOnly: true, act: func(a *agent.Agent, user uint32, rule string) error { return a.Learner().Add(user, rule) }},
	{name: "edit", argument: "ID RULE", ownersOnly: true, act: func(a *agent.Agent, user uint32, argument string) error {
		id, rule := cutWord(argument)
		return a.Learner().Edit(user, id, rule)
	}},
	{name: "remove", argument: "ID", ownersOnly: true, act: func(a *agent.Agent, user uint32, id string) error { return a.Learner().Remove(user, id) }},
}

func lessonsFile(a *agent.Agent) *Node {
	return verbsFile(fallibleFile("lessons", a.Learner().Lessons), a, lessonVerbs, "write add RULE, add PROMPT => RULE, edit ID RULE or remove ID")
}

func instructions(a *agent.Agent) (string, error) {
	text, err := a.Learner().Instructions()
	return plain.Visible(text), err
}

func toolDir(a *agent.Agent, name string) (*Node, error) {
	tool, err := a.Learner().Tool(name)
	if err != nil {
		return nil, err
	}
	return dir(name, constantFile("source", tool.Source), constantFile("tests", tool.Tests), constantFile("schema", tool.Schema), constantFile("record", tool.Record)), nil
}
