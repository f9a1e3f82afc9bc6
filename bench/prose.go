package main

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"

	"github.com/dshfs/dshfs/engine"
)

// prose makes sentences, since a model that is given a list of random words only repeats it.
type prose struct{ tokenizer *engine.Local }

var (
	adjectives = strings.Fields("old quiet northern careful broken famous small patient wooden distant busy green early honest narrow heavy")
	nouns      = strings.Fields("harbor teacher engine garden letter market bridge doctor library river council farmer station painter storm museum village captain")
	verbs      = strings.Fields("follows repairs describes visits measures protects remembers questions replaces finds supplies watches")
	links      = strings.Fields("near before without behind beyond beside after under")
)

// text returns so many tokens of prose, the same for the same keys.
func (p *prose) text(tokens int, keys ...any) string {
	seed := fnv.New64a()
	_, _ = fmt.Fprintln(seed, keys...)
	r := rand.New(rand.NewPCG(seed.Sum64(), 0))
	pick := func(words []string) string { return words[r.IntN(len(words))] }
	var long strings.Builder
	for range tokens/8 + 1 {
		fmt.Fprintf(&long, "The %s %s %s a %s %s the %s %s. ", pick(adjectives), pick(nouns), pick(verbs), pick(nouns), pick(links), pick(adjectives), pick(nouns))
	}
	encoded, err := p.tokenizer.Tokenize([]string{long.String()})
	if err != nil {
		panic(err)
	}
	var text strings.Builder
	for _, token := range encoded[0][:tokens] {
		text.WriteString(p.tokenizer.Info().Vocabulary.Pieces[token])
	}
	return strings.TrimSpace(text.String())
}

// request returns a prompt of so many tokens that asks for a long answer.
func (p *prose) request(tokens int, keys ...any) string {
	const ask, askTokens = ". Write a long story about this.", 8
	return p.text(tokens-askTokens, keys...) + ask
}

const minutes = `The harbor committee met on Monday evening in the old customs house. Eleven members were present, and the chair opened the meeting at seven. The first item was the state of the north pier, where the winter storms have loosened about forty planks and bent two of the iron ladders. The engineer said that the piles themselves are sound, and that the work could be finished in three weeks if the timber arrives on time. The committee agreed to close the pier to visitors until then, and to let the fishing boats unload at the south quay in the mornings.

The second item was the ferry. Passenger numbers rose again last summer, and on six days people were left waiting for the next crossing. The operator has offered to add a late sailing on weekends, provided that the harbor pays for lighting along the ramp. Several members doubted that a late boat would be full, so the committee asked for a trial of one month and a count of the tickets sold.

The third item was money. The treasurer reported that mooring fees brought in slightly more than expected, while the cost of dredging the channel was almost double the estimate. The reserve is now lower than at any time in the past ten years. She proposed to raise the fees for visiting yachts and to leave those for local boats as they are. After a long discussion the proposal was carried by eight votes to three.

Under other business, the keeper of the lighthouse asked for help with painting the railings, and a member noted that the public tap near the slipway has been leaking since the autumn. The school has asked whether its pupils may use the boat shed for a project on tides, and nobody objected. The secretary will write to the head teacher this week. The next meeting will be held on the first Monday of next month, in the same room, and the chair closed the meeting at a quarter past nine.`
