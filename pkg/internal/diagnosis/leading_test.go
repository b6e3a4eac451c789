package diagnosis_test

import (
	"testing"

	"github.com/gpulane/gpulane/pkg/internal/diagnosis"
)

func TestLeadingCodeIsThatOfTheFirstCause(t *testing.T) {
	for _, name := range matches(t, "codes.go", `Code = "(\w+)"`) {
		code := diagnosis.Code(name)
		report := diagnosis.Report{
			Notes:  []string{"A user wrote [this] and [that."},
			Causes: []diagnosis.Cause{{Code: code, Facts: "it quotes [Fragmented]"}, {Code: diagnosis.GPUsBusy}},
		}
		if got := diagnosis.LeadingCode(report.Message(diagnosis.ConditionLimit)); got != code {
			t.Errorf("got %s, want %s", got, code)
		}
	}
	if got := diagnosis.LeadingCode("[MadeUp] ["); got != diagnosis.Other {
		t.Errorf("a message without a code gave %s", got)
	}
}
