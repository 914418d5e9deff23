package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kops/util/pkg/vfs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/internal/base/parallel"
)

// lockFile exists while a command changes the cluster or the folder.
const lockFile = "lock.yaml"

const (
	// LockLease is how long a lock lasts unless it is renewed.
	LockLease = 30 * time.Second
	// The holder stops before its lease is over, so that a write on its way cannot land under the next holder.
	lockUsableFor  = 20 * time.Second
	lockRenewEvery = 5 * time.Second
	// releaseTimeout is short, since the user may have pressed Ctrl-C. A lock that stays behind expires.
	releaseTimeout = 5 * time.Second
)

// ErrLocked means that another run holds the lock, and is alive.
var ErrLocked = errors.New("another command is changing this cluster")

// ErrLockLost means that the run no longer holds the lock, and so writes nothing more.
var ErrLockLost = errors.New("this command has lost its lock, and has stopped so that it cannot undo the work of another")

// lockRecord is the content of lockFile.
type lockRecord struct {
	metav1.TypeMeta
	// ID tells this run from every other.
	ID     string    `json:"id"`
	Holder string    `json:"holder"`
	Since  time.Time `json:"since"`
	// Expires is by the holder's clock. It serves to make each renewal differ from the last.
	Expires time.Time `json:"expires"`
}

func parseLock(data []byte) lockRecord {
	var record lockRecord
	if yaml.Unmarshal(data, &record) != nil {
		return lockRecord{} // a lock that cannot be read is held by somebody unknown, until it stops changing
	}
	return record
}

func (r lockRecord) String() string {
	if r.Holder == "" {
		return "a holder that it does not name"
	}
	return fmt.Sprintf("%q, since %s", r.Holder, r.Since.Format(time.RFC3339))
}

type lock struct {
	file     vfs.Path
	record   lockRecord
	lose     context.CancelCauseFunc
	progress io.Writer
}

type lockKey struct{}

// Lock takes the lock of the folder in which a package is published, for a command such as "update".
// All that the command does must use the returned context, which ends if the lock is lost. It must call unlock when it is done.
//
// If a killed run has left its lock, this waits for that to expire. If its holder is alive, the error is ErrLocked.
func Lock(ctx context.Context, dir vfs.Path, command string, progress io.Writer) (locked context.Context, unlock func(), err error) {
	l := &lock{file: dir.Join(lockFile), progress: progress, record: lockRecord{
		TypeMeta: typeOf("Lock"), ID: rand.Text(), Holder: fmt.Sprintf("%s by %s, process %d", command, User(), os.Getpid()),
	}}
	abandoned, err := l.awaitFree(ctx)
	if err != nil {
		return nil, nil, err
	}
	start := time.Now()
	l.record.Since = start.UTC().Truncate(time.Second)
	if err := l.write(ctx, abandoned); errors.Is(err, ErrChanged) {
		current, _ := ReadIfExists(ctx, l.file) // only to name the winner
		return nil, nil, l.heldBy(parseLock(current))
	} else if err != nil {
		l.release(ctx) // the write may have landed
		return nil, nil, err
	}

	locked, l.lose = context.WithCancelCause(context.WithValue(ctx, lockKey{}, l))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		l.keep(locked, start)
	}()
	return locked, func() {
		l.lose(context.Canceled)
		<-stopped
		l.release(ctx)
	}, nil
}

// CheckLock fails if ctx came from Lock, and the lock is no longer held. It is called before every write, to any system.
func CheckLock(ctx context.Context) error {
	l, locked := ctx.Value(lockKey{}).(*lock)
	if !locked {
		return context.Cause(ctx)
	}
	_, err := l.readOurs(ctx)
	if errors.Is(err, ErrLockLost) {
		l.lose(err)
	}
	return cmp.Or(context.Cause(ctx), err)
}

// User names whoever runs this program, as name@host.
func User() string {
	name := "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

func (l *lock) heldBy(record lockRecord) error {
	return fmt.Errorf("%w: %s is held by %s\nWait for it to end, and run this again. Nothing was changed", ErrLocked, l.file.Path(), record)
}

// awaitFree returns what a lock that nobody holds has left in the file, or nil if there is no file.
// It judges only by whether the lock is renewed, since the holder's clock may be wrong by any amount.
func (l *lock) awaitFree(ctx context.Context) ([]byte, error) {
	first, err := ReadIfExists(ctx, l.file)
	if err != nil || isRemoved(first) {
		return first, err
	}
	fmt.Fprintf(l.progress, "Waiting up to %s for the lock of %s, in case that run was killed\n", LockLease, parseLock(first))
	for end := time.Now().Add(LockLease); time.Now().Before(end); {
		if err := parallel.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		switch current, err := ReadIfExists(ctx, l.file); {
		case err != nil || isRemoved(current):
			return current, err
		case !sameContent(current, first):
			return nil, l.heldBy(parseLock(current))
		}
	}
	return first, nil
}

func (l *lock) write(ctx context.Context, old []byte) error {
	record := l.record
	record.Expires = time.Now().Add(LockLease).UTC().Truncate(time.Second)
	data, err := yaml.Marshal(record)
	if err != nil {
		return err
	}
	return swap(ctx, l.file, old, data)
}

// readOurs returns the lock file, or ErrLockLost if it is not this run's.
func (l *lock) readOurs(ctx context.Context) ([]byte, error) {
	current, err := ReadIfExists(ctx, l.file)
	switch record := parseLock(current); {
	case err != nil:
		return nil, err
	case isRemoved(current):
		return nil, fmt.Errorf("%w: %s was removed", ErrLockLost, l.file.Path())
	case record.ID != l.record.ID:
		return nil, fmt.Errorf("%w: %s is now held by %s", ErrLockLost, l.file.Path(), record)
	}
	return current, nil
}

// keep renews the lock until ctx ends. If it cannot do so in time, it ends ctx.
func (l *lock) keep(ctx context.Context, taken time.Time) {
	expiry := time.AfterFunc(time.Until(taken.Add(lockUsableFor)), func() {
		l.lose(fmt.Errorf("%w: %s could not be renewed for %s", ErrLockLost, l.file.Path(), lockUsableFor))
	})
	defer expiry.Stop()
	for parallel.Sleep(ctx, lockRenewEvery) == nil {
		start := time.Now()
		current, err := l.readOurs(ctx)
		if err == nil {
			err = l.write(ctx, current)
		}
		if errors.Is(err, ErrLockLost) {
			l.lose(err)
		} else if err == nil {
			expiry.Reset(time.Until(start.Add(lockUsableFor)))
		}
	}
}

// release gives up the lock, if this run still holds it.
func (l *lock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	current, err := l.readOurs(ctx)
	if err != nil {
		return // It is another run's, or the store is out of reach, which the command reports itself.
	}
	if err = swap(ctx, l.file, current, nil); errors.Is(err, ErrChanged) {
		// A renewal that was cut off has landed after all.
		if current, err = l.readOurs(ctx); err != nil {
			return
		}
		err = swap(ctx, l.file, current, nil)
	}
	if errors.Is(err, errMayNotDelete) {
		fmt.Fprintf(l.progress, "warning: %v, so old revisions stay beside %s\n", errMayNotDelete, l.file.Path())
		err = swap(ctx, l.file, current, []byte(removedNote))
	}
	if err != nil {
		fmt.Fprintf(l.progress, "warning: the lock stays, and the next command will wait %s for it: %v\n", LockLease, err)
	}
}
