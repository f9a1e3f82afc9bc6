package sched

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTurnstileSharesItsPlacesAmongUsers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const places = 4
		turnstile := NewTurnstile(places)
		turnstile.Tune(Tuning{Policy: Policy(slices.IndexFunc(Policies, func(p PolicyRule) bool { return p.byUser })), Quantum: time.Second})
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
		defer cancel()
		var mu sync.Mutex
		var all sync.WaitGroup
		inside, served := 0, map[uint32]int{}
		for agent := range uint32(104) {
			user := agent / 100
			v := turnstile.NewVisitor(user)
			all.Go(func() {
				for ctx.Err() == nil {
					leave, err := v.Enter(ctx)
					if err == nil {
						mu.Lock()
						if inside, served[user] = inside+1, served[user]+1; inside > places {
							t.Errorf("%d are inside", inside)
						}
						mu.Unlock()
						time.Sleep(time.Second + time.Duration(agent)*time.Millisecond)
						mu.Lock()
						inside--
						mu.Unlock()
					}
					leave()
				}
			})
		}
		if all.Wait(); served[1]*100 < (served[0]+served[1])*45 || served[1]*100 > (served[0]+served[1])*55 || turnstile.free != places || len(turnstile.waiting) > 0 {
			t.Errorf("a user with 100 agents and one with 4 were served %v, and %d places are free", served, turnstile.free)
		}
	})
}
