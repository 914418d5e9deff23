package lab

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"time"
)

// This file runs commands in a virtual machine, through qemu's guest agent.

// Run runs a shell script that has to succeed in the guest, as root, and returns what it printed.
func (vm *VM) Run(script string) string {
	vm.lab.t.Helper()
	return vm.runWithInput(script, "")
}

func (vm *VM) runWithInput(script, stdin string) string {
	vm.lab.t.Helper()
	out, err := vm.run(script, stdin, VMPatience)
	if err != nil {
		vm.lab.t.Fatalf("lab: %s in %s: %v\n%s", script, vm.Name, err, tail(out))
	}
	return out
}

func (vm *VM) writeFile(path, content string) {
	vm.lab.t.Helper()
	vm.runWithInput(fmt.Sprintf("mkdir -p $(dirname %[1]s); cat >%[1]s", path), content)
}

func (vm *VM) run(script, stdin string, limit time.Duration) (output string, err error) {
	conn, err := net.Dial("unix", vm.agentSocket)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(limit)); err != nil {
		return "", err
	}
	agent := guestAgent{json.NewEncoder(conn), json.NewDecoder(conn)}
	process, err := agent.call("guest-exec", map[string]any{
		"path":           "/bin/bash",
		"arg":            []string{"-o", "pipefail", "-ec", "exec 2>&1\n" + script},
		"input-data":     []byte(stdin + "\n"), // the agent refuses empty data
		"capture-output": true,
	})
	for pid := process.PID; err == nil && !process.Exited; {
		time.Sleep(2 * pollInterval)
		process, err = agent.call("guest-exec-status", map[string]any{"pid": pid})
	}
	if err == nil && (process.ExitCode != 0 || process.Signal != 0) {
		err = fmt.Errorf("exit status %d, signal %d", process.ExitCode, process.Signal)
	}
	return string(process.Output), err
}

type guestAgent struct {
	requests *json.Encoder
	answers  *json.Decoder
}

// A guestProcess is what the agent says about a command.
type guestProcess struct {
	PID, ExitCode, Signal int
	Exited                bool
	Output                []byte `json:"out-data"`
}

// call skips the answers to earlier requests, which the agent gives late if they were sent before it started.
func (a guestAgent) call(command string, arguments map[string]any) (guestProcess, error) {
	id := rand.Int32()
	if err := a.requests.Encode(map[string]any{"execute": command, "arguments": arguments, "id": id}); err != nil {
		return guestProcess{}, err
	}
	for {
		var answer struct {
			ID     int32
			Return guestProcess
			Error  *struct{ Desc string }
		}
		switch err := a.answers.Decode(&answer); {
		case err != nil:
			return guestProcess{}, err
		case answer.ID != id:
		case answer.Error != nil:
			return guestProcess{}, fmt.Errorf("%s: %s", command, answer.Error.Desc)
		default:
			return answer.Return, nil
		}
	}
}
