package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	apiServerEnv      = "GPULANE_APISERVER"
	apiServerFlagsEnv = "GPULANE_APISERVER_FLAGS"
)

// apiServerArgs returns the control plane's last arguments, which ask for the API server that the environment names.
func apiServerArgs() ([]string, error) {
	binary := os.Getenv(apiServerEnv)
	// Each test package has a working directory of its own.
	if binary != "" && !filepath.IsAbs(binary) {
		root, err := Root()
		if err != nil {
			return nil, err
		}
		binary = filepath.Join(root, binary)
	}
	return append([]string{"-apiserver=" + binary, "--"}, strings.Fields(os.Getenv(apiServerFlagsEnv))...), nil
}

// RestartAPIServer kills the API server's process, and returns when a new one is
// ready. The rest of the control plane, etcd included, runs on.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	ready := func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	}
	c.controlPlane.signal(syscall.SIGHUP)
	err := c.controlPlane.waitUntil(ctx, func(ctx context.Context) error {
		if ready(ctx) == nil {
			return errors.New("the old API server still answers")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.controlPlane.waitUntil(ctx, ready)
}
