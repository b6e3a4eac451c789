package typo

import (
	"strings"
	"testing"
)

func TestClosest(t *testing.T) {
	known := []string{"batch", "interactive", "cuda", "gpulane.dev/models", "gpulane.dev/backend"}
	for got, want := range map[string]string{
		"interactve":              "interactive",
		"Interactive":             "interactive",
		"btach":                   "batch",
		"cdua":                    "cuda",
		"gpulane.dev/model":       "gpulane.dev/models",
		"gpulane.dev/mode":        "",
		"batch":                   "",
		"training":                "",
		"":                        "",
		strings.Repeat("a", 9999): "",
	} {
		if guess, ok := Closest(got, known); guess != want || ok != (want != "") {
			t.Errorf("Closest(%.20q) = %q, %v; want %q", got, guess, ok, want)
		}
	}
}
