// Package version tells which gpulane this is, and which Kubernetes it is built on.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	upstream "k8s.io/component-base/version"
)

// stamp is set by the linker. A binary from `go install` has only its build info.
var stamp string

// Info describes a binary.
type Info struct {
	Version    string `json:"version"`
	Kubernetes string `json:"kubernetes"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

func (i Info) String() string {
	return fmt.Sprintf("gpulane %s, built on Kubernetes %s (%s, %s)", i.Version, i.Kubernetes, i.Go, i.Platform)
}

// Get describes the running binary.
func Get() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return describe(stamp, build)
}

func describe(stamp string, build *debug.BuildInfo) Info {
	info := Info{
		Version:    cmp.Or(stamp, build.Main.Version, "(devel)"),
		Kubernetes: upstream.Get().GitVersion,
		Go:         runtime.Version(),
		Platform:   runtime.GOOS + "/" + runtime.GOARCH,
	}
	for _, module := range build.Deps {
		if module.Path == "k8s.io/kubernetes" {
			info.Kubernetes = module.Version
		}
	}
	return info
}
