package lab

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// This file reads from an instance's user data what kops's script would hand to nodeup. The script is never run,
// because it calls the real metadata service. None of the product's own parsing is used, so that the lab can check it.

var (
	nodeupRelease    = regexp.MustCompile(`(?m)^NODEUP_URL_AMD64=\S*?/kops/([0-9.]+)/`)
	plainBootConfig  = regexp.MustCompile(`(?s)\ncat > conf/kube_env\.yaml << '__EOF_KUBE_ENV'\n(.*?\n)__EOF_KUBE_ENV\n`)
	packedBootConfig = regexp.MustCompile(`(?m)^echo "(\S+)" \| base64 -d \| gzip -d > conf/kube_env\.yaml$`)
)

// UserData returns the user data that an instance was launched with.
func (l *Lab) UserData(instanceID string) string {
	l.t.Helper()
	out, err := ec2.NewFromConfig(l.aws()).DescribeInstanceAttribute(context.Background(), &ec2.DescribeInstanceAttributeInput{
		InstanceId: &instanceID, Attribute: ec2types.InstanceAttributeNameUserData,
	})
	l.check(err)
	if out.UserData == nil || out.UserData.Value == nil {
		l.t.Fatalf("lab: instance %s has no user data", instanceID)
	}
	return l.readAll(fromBase64(strings.NewReader(*out.UserData.Value)))
}

// nodeupScript returns kops's script, which is either all of the user data or one of its MIME parts.
func (l *Lab) nodeupScript(userData string) string {
	l.t.Helper()
	if strings.HasPrefix(userData, "#!") {
		return userData
	}
	message, err := mail.ReadMessage(strings.NewReader(userData))
	l.check(err)
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	l.check(err)
	for parts := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if err != nil {
			l.t.Fatalf("lab: the user data has no part nodeup.sh: %v", err)
		}
		switch {
		case part.FileName() != "nodeup.sh":
		case part.Header.Get("Content-Transfer-Encoding") == "base64":
			return l.readAll(fromBase64(part))
		default:
			return l.readAll(part)
		}
	}
}

// bootConfig returns the file that the script writes for nodeup.
func (l *Lab) bootConfig(script string) string {
	l.t.Helper()
	packed := packedBootConfig.FindStringSubmatch(script)
	if packed == nil {
		return l.find(plainBootConfig, script, "nodeup's boot config")
	}
	config, err := gzip.NewReader(fromBase64(strings.NewReader(packed[1])))
	l.check(err)
	return l.readAll(config)
}

func fromBase64(encoded io.Reader) io.Reader { return base64.NewDecoder(base64.StdEncoding, encoded) }

func (l *Lab) readAll(r io.Reader) string {
	l.t.Helper()
	data, err := io.ReadAll(r)
	l.check(err)
	return string(data)
}

// find returns what pattern captures in text.
func (l *Lab) find(pattern *regexp.Regexp, text, what string) string {
	l.t.Helper()
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		l.t.Fatalf("lab: cannot find %s in:\n%s", what, tail(text))
	}
	return match[1]
}
