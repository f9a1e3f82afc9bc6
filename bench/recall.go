package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/adblob"
	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/daemon"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/learn"
	"github.com/dshfs/dshfs/learn/repo"
	"github.com/dshfs/dshfs/model"
	"github.com/dshfs/dshfs/store"
)

type embed func(texts ...string) [][]float32

// recall measures which lessons a prompt finds, and how long that takes among very many.
func (b *bench) recall(ctx context.Context) error {
	file, err := b.installer.Model(ctx, config.DefaultEmbeddings)
	if err != nil {
		return err
	}
	embedder := engine.NewEmbedder(engine.Config{Library: b.library, Model: file})
	defer embedder.Close()
	if _, err := embedder.Embed(ctx, []string{"hello"}); err != nil {
		return err
	}
	vectors := func(texts ...string) [][]float32 {
		all, _ := embedder.Embed(ctx, texts)
		return all
	}
	b.thresholds(vectors)
	for _, lessons := range []int{0, 100, cmp.Or(b.Agents, 100_000)} {
		if err := b.timeRecall(ctx, file, lessons, vectors); err != nil {
			return err
		}
	}
	return nil
}

// thresholds compares a lesson drawn from each prompt, or a rule alone, with the prompts about other subjects.
func (b *bench) thresholds(vectors embed) {
	type origin struct{ family, subject int }
	var prompts []string
	var origins []origin
	for i, f := range families {
		for n := range len(f.subjects) * len(f.prompts) {
			prompts, origins = append(prompts, f.instance(n/len(f.prompts), n).prompt), append(origins, origin{i, n / len(f.prompts)})
		}
	}
	lessons := len(prompts)
	for _, u := range unrelated {
		prompts, origins = append(prompts, u.prompt), append(origins, origin{family: -1})
	}
	asked := vectors(prompts...)
	for _, kind := range []string{"a prompt and its rule", "a rule alone"} {
		var own, others []float64
		for l, from := range origins[:lessons] {
			subject := families[from.family].rule
			if kind != "a rule alone" {
				subject = prompts[l] + "\n" + subject
			}
			lesson := vectors(subject)[0]
			for p, to := range origins {
				if similarity := learn.Cosine(lesson, asked[p]); to.family != from.family {
					others = append(others, similarity)
				} else if to != from {
					own = append(own, similarity)
				}
			}
		}
		var shares []string
		for _, threshold := range []float64{0.2, 0.25, 0.3, 0.35, 0.4, 0.5} {
			above := func(all []float64) float64 {
				return 100 * float64(len(slices.DeleteFunc(slices.Clone(all), func(similarity float64) bool { return similarity < threshold }))) / float64(len(all))
			}
			shares = append(shares, fmt.Sprintf("%.2f: %.1f%% and %.1f%%", threshold, above(own), above(others)))
		}
		b.report.row(fmt.Sprintf("found, of %d pairs in one family and %d others", len(own), len(others)), kind, "%s", strings.Join(shares, "; "))
	}
}

// timeRecall times whole turns on an engine that takes no time.
func (b *bench) timeRecall(ctx context.Context, embeddings string, lessons int, vectors embed) error {
	state, err := os.MkdirTemp(b.scratch, "state")
	if err != nil {
		return err
	}
	c := daemon.Config{
		State: state, Store: store.Options{NoSync: true}, File: &config.File{Learning: config.Learning{Embeddings: config.Model{Ref: embeddings}}},
		Start: func(engine.Config) (model.Engine, error) { return b.instant(func(engine.Step) {}), nil },
	}
	if err := b.stock(c, lessons, vectors); err != nil {
		return err
	}
	m, err := b.startInside(c)
	if err != nil {
		return err
	}
	defer m.close()
	spec := pupil(1, &adblob.Learn{Lessons: true})
	spec.Capabilities[0].Limits[adblob.MaxTokens] = 1
	if err := m.load("a", spec); err != nil {
		return err
	}
	for _, padding := range []int{0, 2000} {
		var took []time.Duration
		found := 0
		for n := range 120 {
			f := families[n%len(families)]
			prompt, start := f.instance(1+n%9, 0).prompt+"\n\n"+b.prose.text(padding, n), time.Now()
			if _, err := m.ownAnswer("a")(ctx, prompt, nil); err != nil {
				return err
			}
			if took = append(took, time.Since(start)); strings.Contains(m.read("agents/a/trace"), fmt.Sprintf(`"id":"l%d"`, n%len(families))) {
				found++
			}
		}
		b.report.row(fmt.Sprintf("a turn, with a prompt of %d more tokens", padding), fmt.Sprint(lessons, " lessons"), "%s; its own lesson found in %d", spread(took[1:], 100*time.Microsecond), found)
	}
	return nil
}

// stock gives an agent the families' lessons among others. To embed all of those would take most of an hour, so
// each one's vector is a blend of three real ones, of other sentences.
func (b *bench) stock(c daemon.Config, lessons int, vectors embed) error {
	var edits []repo.Edit
	for n := range lessons {
		f := families[n%len(families)]
		edits = append(edits, repo.Edit{Path: fmt.Sprintf("a/lessons/%02x/l%d.yaml", n%256, n), Text: fmt.Sprintf("{rule: %q, when: %q, turn: %d}", f.rule, f.instance(0, 0).prompt, n)})
	}
	if _, err := (repo.Repo{Dir: c.State + "/learned.git"}).Commit(repo.Main, "Stock", edits); err != nil {
		return err
	}
	d, err := daemon.Start(c)
	if err != nil {
		return err
	}
	if err := d.Close(); err != nil {
		return err
	}
	db, err := store.Open(c.State, c.Store)
	if err != nil {
		return err
	}
	defer db.Close()
	var sentences []string
	for n := range 300 {
		sentences = append(sentences, b.prose.text(10, n))
	}
	for _, u := range unrelated {
		sentences = append(sentences, u.prompt)
	}
	stock, r := vectors(sentences...), rand.New(rand.NewPCG(1, 0))
	rows, err := db.Lessons("a")
	return cmp.Or(err, db.Write(func(tx *store.Tx) (err error) {
		for _, row := range rows {
			vector := make([]float32, len(stock[0]))
			for range 3 {
				for i, x := range stock[r.IntN(len(stock))] {
					vector[i] += x
				}
			}
			if len(row.ID) == 2 && int(row.ID[1]-'0') < len(families) {
				vector = vectors(row.Subject)[0]
			}
			err = cmp.Or(err, tx.SetVector(row, vector))
		}
		return err
	}))
}
