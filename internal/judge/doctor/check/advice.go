package check

import (
	"strings"

	"github.com/kops-karpenter/kops-karpenter/internal/base/names"
	"github.com/kops-karpenter/kops-karpenter/internal/base/shell"
	"github.com/kops-karpenter/kops-karpenter/internal/state"
)

// Advice writes fixes whose commands reach the cluster that was examined.
type Advice struct {
	Commands   shell.Commands
	controller state.Part[*state.Controller]
}

// AdviceFor returns that for the cluster of a State.
func AdviceFor(s *state.State) Advice {
	return Advice{s.Commands, s.Controller}
}

// Preview is a fix with a command that changes nothing until it is given --yes. A cluster may have other changes waiting.
func Preview(text, command string) Fix {
	return Fix{text + " Read the preview, then add --yes:", command}
}

// Apply is a fix that our own apply makes.
func (a Advice) Apply(text string, flags ...string) Fix {
	return Preview(text, a.Commands.Ours("apply", flags...))
}

// Kubectl is a fix with a kubectl command.
func (a Advice) Kubectl(text string, args ...string) Fix {
	return Fix{text, a.Commands.Kubectl(args...)}
}

// KubectlOn is a fix with a kubectl command about one object.
func (a Advice) KubectlOn(text, verb string, o Object, args ...string) Fix {
	words := []string{verb, strings.ToLower(o.Kind), o.Name}
	if o.Namespace != "" {
		words = append([]string{"-n", o.Namespace}, words...)
	}
	return a.Kubectl(text, append(words, args...)...)
}

// AWS is a fix with a command of the AWS CLI.
func (a Advice) AWS(text string, args ...string) Fix { return Fix{text, a.Commands.AWS(args...)} }

// ReadLog is the fix for what only Karpenter can explain.
func (a Advice) ReadLog() Fix {
	namespace, name := names.Namespace, names.Controller
	if d := a.controller.Value; d != nil {
		namespace, name = d.Namespace, d.Name
	}
	return a.Kubectl("Read Karpenter's log:", "-n", namespace, "logs", "deployment/"+name)
}

// ControllerTrouble says that Karpenter does not run, or returns "". It is evidence for whatever Karpenter would have put right.
func (a Advice) ControllerTrouble() string {
	switch d := a.controller.Value; {
	case a.controller.Err != nil:
	case d == nil:
		return "Karpenter is not installed."
	case d.Status.AvailableReplicas == 0:
		return "Karpenter has no available pod."
	}
	return ""
}
