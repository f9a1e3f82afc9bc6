package sched

import (
	"math"
	"time"

	"github.com/dshfs/dshfs/engine"
)

// work counts what a step's time is made of.
type work [4]float64

const (
	perStep = iota
	perToken
	perOutput
	perAttended // a cell that a token attends to
)

func spanWork(pos, tokens, outputs int) work {
	return work{perToken: float64(tokens), perOutput: float64(outputs), perAttended: float64(tokens) * float64(2*pos+tokens) / 2}
}

// costModel predicts times from those measured.
type costModel struct {
	nanos     work    // for one of each
	byteNanos float64 // to save or restore a byte
}

// pageOverhead is the time to save or restore a page, however small.
const pageOverhead = 200 * time.Microsecond

func newCostModel(first engine.Costs) costModel {
	const cellsPerToken = 4000 // a first guess: attending to so many doubles a token's cost
	return costModel{
		nanos:     work{float64(first.Step + 1), float64(first.Token + 1), float64(first.Output + 1), float64(first.Token+1) / cellsPerToken},
		byteNanos: 0.5,
	}
}

func (m *costModel) of(w work) time.Duration {
	var sum float64
	for i := range w {
		sum += w[i] * m.nanos[i]
	}
	return time.Duration(sum)
}

func (m *costModel) step() time.Duration { return m.of(work{perStep: 1}) }

// tokensIn returns how many tokens from pos on can be computed in d.
func (m *costModel) tokensIn(d time.Duration, pos int) int {
	return int(float64(d) / (m.nanos[perToken] + float64(pos)*m.nanos[perAttended]))
}

// learn moves each cost by its share in the prediction. It multiplies, so that none turns negative.
func (m *costModel) learn(w work, took time.Duration) {
	const rate = 0.2
	predicted := float64(m.of(w) + 1)
	miss := math.Log(min(max(float64(took)/predicted, 0.5), 2))
	var shares work
	var norm float64
	for i := range w {
		shares[i] = w[i] * m.nanos[i] / predicted
		norm += shares[i] * shares[i]
	}
	for i, share := range shares {
		m.nanos[i] = max(m.nanos[i]*math.Exp(rate*miss*share/norm), 1e-3)
	}
}

func (m *costModel) paging(bytes int) time.Duration {
	return pageOverhead + time.Duration(float64(bytes)*m.byteNanos)
}

func (m *costModel) learnPaging(bytes int, took time.Duration) {
	if bytes >= 1<<20 {
		m.byteNanos += 0.1 * (min(float64(took)/float64(bytes), 4*m.byteNanos) - m.byteNanos)
	}
}

func (m *costModel) computing(from, to int) time.Duration { return m.of(spanWork(from, to-from, 0)) }
