package stage

import "testing"

func TestOnlyARaceBetweenTwoRejectionsIsExcused(t *testing.T) {
	const (
		rejection = "  k8s.io/kubernetes/pkg/scheduler/framework/runtime.(*waitingPod).stopWithStatus()\n      waiting_pods_map.go:176\n"
		other     = "  example.com/scheduler.update()\n      update.go:1\n"
	)
	report := func(read, write string) string {
		return "==================\nWARNING: DATA RACE\nRead at 0x01 by goroutine 2:\n" + read +
			"\nPrevious write at 0x01 by goroutine 3:\n" + write + "\nGoroutine 2 (running) created at:\n" + other + "==================\n"
	}
	excused := report(rejection+other, rejection+other)
	for name, tc := range map[string]struct {
		log   string
		fails bool
	}{
		"two rejections":               {excused, false},
		"another read":                 {report(other, rejection), true},
		"another write":                {report(rejection, other), true},
		"what two rejections call":     {report(other+rejection, other+rejection), true},
		"another race before that one": {report(rejection, other) + excused, true},
		"another race after it":        {excused + report(other, other), true},
	} {
		t.Run(name, func(t *testing.T) {
			if err := CheckLog(tc.log); (err != nil) != tc.fails {
				t.Errorf("CheckLog returned %v, want a failure: %t", err, tc.fails)
			}
		})
	}
}
