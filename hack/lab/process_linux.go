package lab

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers the ways in which a test ends without its clean-up, such as go test's time-out.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
