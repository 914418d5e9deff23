package cloud

import (
	"context"
	"fmt"
	"io"
	"time"
)

const (
	pollInterval = 2 * time.Second
	// consistencyWait is how long a write may trip over one just before it that AWS has not spread yet.
	consistencyWait = 30 * time.Second
)

type write func(context.Context) error

// A step is one write to AWS, after which a run can stop and leave the cluster working.
type step struct {
	what  string
	write write
	// waitOut lists the error codes that pass with time, for as long as patience or else consistencyWait.
	waitOut  []string
	patience time.Duration

	done bool
	// denied is kept so that an engine which retries every failure does not call AWS again.
	denied error
}

func (s *step) run(ctx context.Context, c *Clients, progress io.Writer) error {
	if s.done || s.denied != nil {
		return s.denied
	}
	// Progress that cannot be shown is no reason to stop half way.
	_, _ = fmt.Fprintln(progress, s.what)
	err := s.writePatiently(ctx, c, progress)
	if err == nil {
		s.done = true
		return nil
	}
	err = fmt.Errorf("%s: %w", s.what, err)
	if isDenied(err) {
		s.denied = err
	}
	return err
}

func (s *step) writePatiently(ctx context.Context, c *Clients, progress io.Writer) error {
	patience := max(s.patience, consistencyWait)
	for waited := time.Duration(0); ; waited += pollInterval {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := s.write(ctx)
		passing := hasCode(err, s.waitOut...) || hasCode(err, codeIAMBusy, codeEventBridgeBusy)
		if !passing || waited >= patience {
			return err
		}
		if waited == 0 {
			_, _ = fmt.Fprintf(progress, "  AWS is not ready for this; trying for up to %.0f s\n", patience.Seconds())
		}
		if err := c.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// call makes a write of an SDK method whose output does not matter.
func call[In, Out, Options any](method func(context.Context, *In, ...func(*Options)) (*Out, error), in *In) write {
	return func(ctx context.Context) error {
		_, err := method(ctx, in)
		return err
	}
}

// unlessGone makes a removal succeed when there is nothing left to remove.
func (w write) unlessGone() write {
	return func(ctx context.Context) error { return ignoreNotFound(w(ctx)) }
}
