//go:build unix

package fleet

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAPipeInAFolderIsRefused(t *testing.T) {
	for _, name := range []string{"cluster.yaml", "package.yaml"} {
		dir := t.TempDir()
		if err := syscall.Mkfifo(filepath.Join(dir, name), 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		if _, err := ReadSources(ctx, []string{dir}, nil); err == nil || !strings.Contains(err.Error(), name+" is a pipe") {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
}

func TestReadingStandardInputCanBeInterrupted(t *testing.T) {
	stdin, typed := io.Pipe()
	defer typed.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		_, _ = typed.Write([]byte("kind: ")) // it returns once that has been read
		interrupt()
	}()
	if _, err := ReadSources(ctx, []string{Stdin}, stdin); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
