//go:build e2e

package update_test

import (
	"bytes"
	"os"
	"regexp"
	"strings"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/hack/lab"
)

// These cases of TestMissingEvidence damage the published files.

func channelRemoved(s *scene) {
	whole, config := s.publishedFiles(), s.inForce("config.yaml")
	s.removeS3(channelURL)
	damaged := s.publishedFiles()

	// The guard of the pools would stop the run too, and a config without pools does not have it.
	refusal := s.logged(s.cli("update", "--allow-pool-deletion", "--yes"))
	if _, found := s.ReadS3(config); !found {
		s.t.Fatal("the stored config is lost")
	}
	s.expectUnchanged(damaged)
	s.repair(refusal, "--repair", whole, config)
}

func channelCutShort(s *scene) {
	whole, config := s.publishedFiles(), s.inForce("config.yaml")
	s.cutShort(channelURL, "kops-karpenter/revision:")
	damaged := s.publishedFiles()

	refusal := s.logged(s.cli("update", "--yes"))
	s.Channels(channelURL).Run() // the control plane's next pass, which may fail on the damage
	s.Equal("the pools", "workers", s.pools())
	s.expectUnchanged(damaged)
	s.repair(refusal, "--repair", whole, config)
}

func configCutShort(s *scene) {
	whole, config := s.publishedFiles(), s.inForce("config.yaml")
	s.cutShort(config, "limits:")
	damaged := s.publishedFiles()

	refusal := s.logged(s.cli("update", "--yes"))
	s.ApplyChannel(channelURL)
	s.Equal("the pool's limit", "100", s.Field("nodepool/workers", "{.spec.limits.cpu}"))
	s.expectUnchanged(damaged)
	s.WriteFile("karpenter.yaml", string(cloudtest.Must(os.ReadFile(s.config(limitedPoolAndQueue)))))
	s.repair(refusal, "karpenter.yaml", whole, config)
}

// cutShort ends a file before the line that has a text, so that what is left is still valid YAML.
func (s *scene) cutShort(url, text string) {
	s.t.Helper()
	data, _ := s.ReadS3(url)
	head, _, found := bytes.Cut(data, []byte(text))
	if !found {
		s.t.Fatalf("%s has no %q:\n%s", url, text, data)
	}
	s.WriteS3(url, head[:bytes.LastIndexByte(head, '\n')+1])
}

var printedCommand = regexp.MustCompile(`(?m)^ +(kops-karpenter .*)$`)

// repair pastes each command of a refusal into a shell, and then adds --yes to the one that has the given ending.
// That must bring back the config, and lose no revision.
func (s *scene) repair(refusal lab.Result, ending string, whole map[string]string, config string) {
	s.t.Helper()
	s.expectResult(refusal, 1, "is damaged")
	paste := func(line string) *lab.Command {
		// This scene runs kops and the control plane itself, which is what update is for. It takes the same flags.
		line = strings.Replace(line, "kops-karpenter apply ", "kops-karpenter update ", 1)
		return s.Command("/bin/sh", "-c", `"$0"`+strings.TrimPrefix(line, "kops-karpenter"), s.CLI().Path)
	}
	var chosen string
	for _, match := range printedCommand.FindAllStringSubmatch(refusal.Stderr, -1) {
		if strings.HasSuffix(match[1], ending) {
			chosen = match[1]
		} else if strings.HasSuffix(match[1], "karpenter.yaml") {
			continue // this user has no copy
		}
		s.expect(paste(match[1]), 0, "Nothing was changed")
	}
	if chosen == "" {
		s.t.Fatalf("no printed command ends in %s", ending)
	}
	s.expect(paste(chosen+" --yes"), 0, "Published revision")

	repaired, _ := s.ReadS3(s.inForce("config.yaml"))
	s.Equal("the config", whole[config], string(repaired))
	now := s.publishedFiles()
	for url := range whole {
		if _, found := now[url]; !found {
			s.t.Fatalf("%s is lost", url)
		}
	}
	s.servedHashes()
	s.expectNoChanges()
}
