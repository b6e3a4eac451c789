package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gpulane/gpulane/pkg/internal/cost"
)

const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// percent never rounds to all or to none, which would be a promise.
func percent(share float64) string {
	switch value := 100 * share; {
	case value >= 99.95 && value < 100-1e-9:
		return ">99.9%"
	case value > 0 && value < 0.05:
		return "<0.1%"
	default:
		return decimal(value) + "%"
	}
}

// decimal gives at most one digit after the point.
func decimal(value float64) string {
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0")
}

// amount groups the digits of a large figure, and keeps a decimal of a small one.
func amount(value float64) string {
	if value < 100 {
		return decimal(value)
	}
	return strings.TrimSuffix(money(math.Round(value)), ".00")
}

func money(value float64) string { return cost.Hundredths(math.Round(100 * value)).Grouped() }

func count[N int | int64](n N) string { return amount(float64(n)) }

func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

// timeUnit returns the unit in which a span reads best.
func timeUnit(seconds float64) (length float64, symbol, name string) {
	switch {
	case seconds >= 4*day:
		return day, "d", "days"
	case seconds >= 2*hour:
		return hour, "h", "hours"
	case seconds >= 2*minute:
		return minute, "min", "minutes"
	default:
		return 1, "s", "seconds"
	}
}

func duration(seconds float64) string {
	length, symbol, _ := timeUnit(seconds)
	return fmt.Sprintf("%s %s", amount(seconds/length), symbol)
}

// wait reads a percentile, which is nil among pods that never started.
func wait(seconds *float64) string {
	if seconds == nil {
		return "never started"
	}
	return duration(*seconds)
}

func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
