package diagnosis

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A pod's owner can write its condition. Any message gives a declared code, which
// bounds a metric's labels, and one of ours gives its first cause's, whatever that quotes.
func FuzzLeadingCode(f *testing.F) {
	f.Add("it quotes [Fragmented] and [MadeUp] [[", uint8(0))
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		if code := LeadingCode(text); !codes.Has(code) {
			t.Fatalf("got %q", code)
		}
		want := sets.List(codes)[int(which)%codes.Len()]
		report := Report{Causes: []Cause{{Code: want, Facts: text, Fix: text}, {Code: GPUsBusy}}}
		if message := report.Message(EventLimit); LeadingCode(message) != want || len(message) > EventLimit {
			t.Fatalf("got %s from %q", LeadingCode(message), message)
		}
	})
}
