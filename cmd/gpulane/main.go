// Command gpulane explains and inspects GPU scheduling. Named kubectl-gpulane,
// it is a kubectl plugin.
package main

import (
	"os"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // OIDC in a kubeconfig

	"github.com/gpulane/gpulane/pkg/cli"
)

func main() {
	os.Exit(cli.Main())
}
