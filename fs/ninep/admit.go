package ninep

import (
	"time"

	"9fans.net/go/plan9"

	"github.com/dshfs/dshfs/fs/ninep/token"
)

// attach admits the client, and hides the token from the library, which would take it for a path.
func (c *conn) attach(r *request, m message) (message, error) {
	var name, secret string
	rest, err := m.scan(new(uint32), new(uint32), &name, &secret)
	if err != nil {
		return nil, err
	}
	if err := c.admit(name, secret, rest); err != nil {
		c.refuse(r, err)
		return nil, err
	}
	return newMessage(plan9.Tattach, r.tag, r.fid, uint32(plan9.NOFID), "", "", rest), nil
}

func (c *conn) admit(name, secret string, claimedUser []byte) (err error) {
	who := token.Info{User: c.peer.user}
	if !c.peer.known {
		who, err = c.server.tokens.Find(secret)
	}
	if err != nil || !c.server.admits(who.User) || c.attached.Load() && who.ID != c.token.ID {
		return errRefused
	}
	if c.attached.Load() {
		return nil
	}
	c.user, c.owner, c.token, c.streaming = who.User, who.User, who, name == streamingName
	if len(claimedUser) == 4 && le.Uint32(claimedUser) != plan9.NOUID { // v9fs checks modes against its own users
		c.owner = le.Uint32(claimedUser)
	}
	if err := c.server.enter(c); err != nil {
		return err
	}
	c.work.Go(func() {
		for c.admitted() {
			select {
			case <-c.ctx.Done():
			case <-time.After(recheck):
			}
		}
	})
	return nil
}

// admitted hangs up if the client may no longer be here. Every request and every reply asks.
func (c *conn) admitted() bool {
	if c.attached.Load() && (!c.server.admits(c.user) || !c.peer.known && !c.token.Live()) {
		c.hangUp()
	}
	return c.ctx.Err() == nil
}
