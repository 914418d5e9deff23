//go:build !linux

package lab

import "os/exec"

// dieWithParent has no equivalent here. Children stay in our process group, so Ctrl-C still reaches them.
func dieWithParent(*exec.Cmd) {}
