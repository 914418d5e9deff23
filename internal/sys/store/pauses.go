package store

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const pausesFile = "pauses.yaml"

// Pauses has the pools whose rollout a user has paused, by their names.
type Pauses map[string]Pause

// A Pause says who has paused a pool, and when.
type Pause struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

type pausesDocument struct {
	metav1.TypeMeta
	Pools Pauses `json:"pools"`
}

// Pauses returns the stored pauses. A file that cannot be read is an error, since to pass over it would resume every pool.
func (f *Folder) Pauses(ctx context.Context) (Pauses, error) {
	var stored pausesDocument
	err := f.readRecord(ctx, pausesFile, &stored)
	return stored.Pools, err
}

// SetPauses stores the pauses, or removes the file if there are none.
func (f *Folder) SetPauses(ctx context.Context, pauses Pauses) error {
	if len(pauses) == 0 {
		return remove(ctx, f.dir.Join(pausesFile))
	}
	return f.writeRecord(ctx, pausesFile, pausesDocument{typeOf("Pauses"), pauses})
}
