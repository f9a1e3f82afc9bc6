package fs

import (
	"context"
	"sync"

	"github.com/dshfs/dshfs/agent"
	"github.com/dshfs/dshfs/fault"
)

// exportFile reads as a line of JSON for each turn, up to the first that has not ended. It is made as it is read, so it can't be sought in.
func exportFile(a *agent.Agent) *Node {
	return &Node{
		Name: "export", Mode: 0o400,
		size: func(uint32) (int64, error) { return OpenEnded, nil },
		open: func(Access) (Handle, error) {
			var mu sync.Mutex
			var unread []byte
			var at int64
			done, last := 0, a.EndedTurns()
			return readFunc(func(_ context.Context, p []byte, offset int64, _ bool) (n int, err error) {
				mu.Lock()
				defer mu.Unlock()
				if offset != at {
					return 0, fault.New("ESPIPE", "export can only be read from its start to its end")
				}
				for len(unread) < len(p) && done < last && err == nil {
					unread, done, err = a.Export(unread, done, last)
				}
				if err != nil {
					return 0, err
				}
				n = copy(p, unread)
				unread, at = unread[n:], at+int64(n)
				return n, nil
			}), nil
		},
	}
}
