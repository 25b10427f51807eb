package db

import "context"

// Notice tells that something has changed. It carries no content: whoever gets it reads the database.
type Notice struct {
	Workspace string `json:"w,omitempty"`
	// Kind is empty if anything may have changed.
	Kind string `json:"k,omitempty"`
	Name string `json:"n,omitempty"`
}

// Notify tells every replica of a change, if the transaction commits.
func (t *Tx) Notify(kind, name string) {
	t.notices = append(t.notices, Notice{t.Workspace, kind, name})
}

// Subscribe has a function called with the notices of every commit. It must be called before the database is shared.
func (d *DB) Subscribe(receive func([]Notice)) { d.subscribers = append(d.subscribers, receive) }

// Listen passes on the notices of other replicas too, until the context ends.
func (d *DB) Listen(ctx context.Context, onError func(error)) { d.engine.listen(ctx, d, onError) }

func (d *DB) deliver(notices []Notice) {
	if len(notices) == 0 {
		return
	}
	for _, receive := range d.subscribers {
		receive(notices)
	}
}
