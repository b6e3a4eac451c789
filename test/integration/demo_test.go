package integration

import (
	"os/exec"
	"testing"

	"github.com/gpulane/gpulane/test/internal/sandbox"
)

// The demo runs a cluster of its own, and checks each act's claims itself.
func TestDemoPlaysToTheEnd(t *testing.T) {
	const name = "gpulane-demo"
	c := newCluster(t)
	c.must(sandbox.Build(t.Context(), name, sandbox.StockSchedulerBinary, sandbox.CLIBinary))
	demo, err := sandbox.Binary(name)
	c.must(err)

	output, err := exec.CommandContext(t.Context(), demo).CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	c.wantMention(string(output), "MI300X", "[GPUsBusy]", "[GPUsStranded]", "[SelectorMismatch]", "[ScaleUpMismatch]", "[WarmBufferProtected]", "gpulane explain", "STOCK", "make sandbox")
}
