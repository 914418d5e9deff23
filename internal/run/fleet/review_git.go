package fleet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
)

// git runs a command in a folder and returns its output.
func git(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// An objectReader reads any number of git objects through one process.
type objectReader struct {
	process  *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
}

// A gitObject is an answer of git cat-file. Its kind is "blob", "tree" or "missing". For a link that git cannot follow,
// it is "symlink" (the link leaves the repository), "dangling", "loop" or "notdir".
type gitObject struct {
	id, kind string
	data     []byte
}

func openObjectReader(ctx context.Context, dir string) (*objectReader, error) {
	process := exec.CommandContext(ctx, "git", "-C", dir, "cat-file", "--batch", "--follow-symlinks")
	requests, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &objectReader{process, requests, bufio.NewReader(answers)}, process.Start()
}

func (r *objectReader) close() {
	_ = r.requests.Close()
	_, _ = io.Copy(io.Discard, r.answers)
	_ = r.process.Wait() // read has already returned any failure
}

// read takes an object's id, or commit:path.
func (r *objectReader) read(name string) (gitObject, error) {
	if strings.ContainsAny(name, "\r\n") {
		return gitObject{}, fmt.Errorf("git cannot be asked for %q, which has a line break", name)
	}
	if _, err := io.WriteString(r.requests, name+"\n"); err != nil {
		return gitObject{}, fmt.Errorf("git cat-file: %w", err)
	}
	header, err := r.answers.ReadString('\n')
	if err != nil {
		return gitObject{}, fmt.Errorf("git cat-file: %w", err)
	}
	if header == name+" missing\n" {
		return gitObject{kind: "missing"}, nil
	}
	// The header is "id kind size" or "kind size".
	fields := strings.Fields(header)
	size, err := strconv.Atoi(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]))
	if err != nil || len(fields) < 2 {
		return gitObject{}, fmt.Errorf("git cannot read %s: %s", name, strings.TrimSpace(header))
	}
	data := make([]byte, size+len("\n"))
	if _, err := io.ReadFull(r.answers, data); err != nil {
		return gitObject{}, fmt.Errorf("git cat-file: %w", err)
	}
	return gitObject{id: fields[0], kind: fields[len(fields)-2], data: data[:size]}, nil
}
