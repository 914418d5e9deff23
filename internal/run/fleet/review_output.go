package fleet

import (
	"fmt"
	"io"

	"github.com/kops-karpenter/kops-karpenter/internal/judge/diff"
)

// DiffWriter returns the function that writes a report in a format.
func DiffWriter(format string) (func(*diff.Report, io.Writer) error, error) {
	switch format {
	case "text":
		return (*diff.Report).WriteText, nil
	case "markdown":
		return (*diff.Report).WriteMarkdown, nil
	case "json":
		return (*diff.Report).WriteJSON, nil
	default:
		return nil, fmt.Errorf("--output: %q is not a format; give text, markdown or json", format)
	}
}
