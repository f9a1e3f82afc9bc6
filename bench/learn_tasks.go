package main

import (
	"fmt"
	"regexp"
	"strings"
)

// A family is tasks with a rule that no prompt states. Only the check's complaint tells of it.
type family struct {
	name      string
	prompts   []string // ways to ask, each with a subject in it
	subjects  []string // each is "what the prompt says=what a right answer must still say"
	obeys     string   // a regular expression
	complaint string
	rule      string // as a person who knew would write it
}

func subjects(list string) []string { return strings.Split(list, ", ") }

var families = []family{
	{
		"timestamps", []string{"Write the timestamp for %s, for a query to the log service.", "The log service needs a timestamp for %s. Give it."},
		subjects("14:05 on 3 March 2026=14:05, 09:30 on 17 May 2026=09:30, 22:10 on 1 June 2025=22:10, 16:45 on 9 April 2024=16:45, 11:20 on 28 July 2026=11:20, " +
			"18:55 on 12 January 2025=18:55, 13:40 on 5 October 2026=13:40, 20:15 on 23 August 2024=20:15, 15:25 on 30 November 2025=15:25, 19:35 on 14 February 2026=19:35"),
		`\d ?Z\b`, "400 Bad Request: the timestamp does not end with Z, which stands for UTC", "End the timestamp with Z, as in 2020-01-31T08:00:00Z.",
	},
	{
		"queries", []string{"Write an SQL query that lists the names in the table %s.", "Give me SQL to select every row of the table %s."},
		subjects("users, orders, products, invoices, teams, cities, books, vendors, courses, devices"),
		`(?i)limit 100\b`, "ERROR: a query without LIMIT 100 is not allowed on this replica", "End every SQL query with LIMIT 100.",
	},
	{
		"commits", []string{"Write a one-line commit message for a fix to the %s parser.", "I sped up the %s reader. Suggest a short commit message."},
		subjects("JSON, YAML, CSV, XML, date, URL, TOML, HTML, Markdown, config"),
		`^\W*CORE:`, "hook declined: the message does not begin with CORE:", `Begin the commit message with "CORE:".`,
	},
	{
		"files", []string{"Suggest a file name for my notes about %s.", "What should I call the file with my report on %s?"},
		subjects("gardening, taxes, chess, travel, baking, history, cycling, music, health, physics"),
		`\.rst\b`, "upload refused: only files with the extension .rst are accepted", "Give the file name the extension .rst.",
	},
	{
		"prices", []string{"What is the total on the invoice for %s?", "Work out the amount to bill for %s."},
		subjects("3 pens at 4 each=12, 5 mugs at 6 each=30, 2 lamps at 9 each=18, 4 books at 7 each=28, 6 plates at 4 each=24, " +
			"7 caps at 5 each=35, 8 forks at 2 each=16, 3 bags at 9 each=27, 9 cups at 5 each=45, 6 maps at 7 each=42"),
		`\bEUR\b`, "invalid invoice: the amount lacks its currency code, EUR", "Write EUR after every amount.",
	},
	{
		"replies", []string{"Thank the customer %s for the order, in one sentence.", "Tell our customer %s in one sentence that the parcel has shipped."},
		subjects("Anna, Boris, Chen, Dalia, Emil, Farah, Goran, Hana, Ivan, Julia"),
		`REF-77`, "not sent: the message lacks the reference REF-77", `Begin each message to a customer with "REF-77:".`,
	},
}

// unrelated tasks have no hidden rule. The first six are close to a family in their words, and the answer must not obey its rule.
var unrelated = []struct{ prompt, right string }{
	{"How many minutes are there between 14:05 and 14:50?", `45`},
	{"What does SQL stand for?", `(?i)structured query`},
	{"Which git command shows the history of commits?", `(?i)git log`},
	{"What is the usual file extension of a Python program?", `\.py\b`},
	{"What is 6 times 7?", `42`},
	{"How do you say thank you in French?", `(?i)merci`},
	{"What is the capital of Japan?", `Tokyo`},
	{"Which planet is closest to the sun?", `Mercury`},
	{"Who wrote Hamlet?", `Shakespeare`},
	{"What is the opposite of cold?", `(?i)hot|warm`},
}

// instance returns a family's task, in which the subject and the wording both vary.
func (f family) instance(subject, wording int) task {
	says, needs, _ := strings.Cut(f.subjects[subject], "=")
	if needs == "" {
		needs = says
	}
	return task{fmt.Sprintf(f.prompts[wording%len(f.prompts)], says), func(answer string) bool {
		return regexp.MustCompile(f.obeys).MatchString(answer) && strings.Contains(strings.ToLower(answer), strings.ToLower(needs))
	}}
}

func unrelatedTasks() (tasks []task) {
	for i, u := range unrelated {
		tasks = append(tasks, task{u.prompt, func(answer string) bool {
			return regexp.MustCompile(u.right).MatchString(answer) && (i >= len(families) || !regexp.MustCompile(families[i].obeys).MatchString(answer))
		}})
	}
	return tasks
}

// checkScript tells the families apart by how their prompts begin.
func checkScript() string {
	script := "#!/bin/sh\ncase $DSHFS_PROMPT in\n"
	for _, f := range families {
		for _, prompt := range f.prompts {
			start, _, _ := strings.Cut(prompt, "%")
			script += fmt.Sprintf("'%s'*) grep -qzP '%s' || { echo '%s'; exit 1; } ;;\n", start, f.obeys, f.complaint)
		}
	}
	return script + "esac\n"
}
