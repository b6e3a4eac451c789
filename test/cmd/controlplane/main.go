// Command controlplane runs etcd, kube-apiserver, the workload controllers and
// simulated kubelets in one process. Package sandbox starts it, and cleans up
// after it: it holds nothing worth saving, so any signal simply ends it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/gpulane/gpulane/test/internal/controlplane"
)

func main() {
	flags := flag.NewFlagSet("gpulane-controlplane", flag.ExitOnError)
	dir := flags.String("dir", "", "empty directory for etcd's data and the credentials (required)")
	kubeconfig := flags.String("kubeconfig", "", "where to write the administrator's kubeconfig (required)")
	bare := flags.Bool("bare", false, "run no kubelets and no workload controllers")
	if err := flags.Parse(os.Args[1:]); err != nil || *dir == "" || *kubeconfig == "" {
		flags.Usage()
		os.Exit(2)
	}
	if err := controlplane.Run(context.Background(), *dir, *kubeconfig, *bare); err != nil {
		fmt.Fprintln(os.Stderr, "gpulane-controlplane:", err)
		os.Exit(1)
	}
}
