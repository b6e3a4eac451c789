package sandbox

import (
	"os"
	"path/filepath"
	"strings"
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
