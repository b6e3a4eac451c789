package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/version"
)

// A vendor's additions to gitVersion never change the version that is read, in whichever field it is told.
func FuzzServedVersion(f *testing.F) {
	f.Add(uint8(34), "-eks-113cf36")
	f.Add(uint8(37), "+k3s1")
	f.Add(uint8(30), "\n")
	f.Fuzz(func(t *testing.T, minor uint8, suffix string) {
		told := fmt.Sprint(minor)
		git := "v1." + told + ".3-" + strings.ReplaceAll(suffix, "\n", "") // A version of two lines is refused.
		for _, info := range []version.Info{
			{GitVersion: git},
			{GitVersion: suffix, Major: "1", Minor: told + "+"},
			{GitVersion: suffix, Major: suffix, Minor: suffix, EmulationMajor: "1", EmulationMinor: told},
		} {
			if got, err := servedVersion(&info); err != nil || got.String() != "1."+told {
				t.Fatalf("%#v was read as %v (%v)", info, got, err)
			}
		}
	})
}
