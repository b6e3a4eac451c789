// Command controlplane runs etcd, the workload controllers and simulated kubelets
// in one process, and kube-apiserver in a child. Package sandbox starts it, and
// cleans up after it: it holds nothing worth saving. SIGHUP restarts the API
// server, which also gets any arguments after "--".
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/gpulane/gpulane/test/internal/controlplane"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == controlplane.APIServerArg {
		os.Exit(controlplane.APIServerMain(os.Args[2:]))
	}
	var opts controlplane.Options
	flags := flag.NewFlagSet("gpulane-controlplane", flag.ExitOnError)
	flags.StringVar(&opts.Dir, "dir", "", "empty directory for etcd's data and the credentials (required)")
	flags.StringVar(&opts.Kubeconfig, "kubeconfig", "", "where to write the administrator's kubeconfig (required)")
	flags.StringVar(&opts.APIServer, "apiserver", "", "kube-apiserver to run instead of the built-in one")
	flags.BoolVar(&opts.Bare, "bare", false, "run no kubelets and no workload controllers")
	if err := flags.Parse(os.Args[1:]); err != nil || opts.Dir == "" || opts.Kubeconfig == "" {
		flags.Usage()
		os.Exit(2)
	}
	opts.APIServerFlags = flags.Args()
	if err := controlplane.Run(context.Background(), opts); err != nil {
		fmt.Fprintln(os.Stderr, "gpulane-controlplane:", err)
		os.Exit(1)
	}
}
