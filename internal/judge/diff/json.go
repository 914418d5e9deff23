package diff

import (
	"io"

	"github.com/kops-karpenter/kops-karpenter/api"
	"github.com/kops-karpenter/kops-karpenter/internal/base/display"
)

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	return display.WriteJSON(w, struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		*Report
	}{api.Version, "Diff", r})
}
