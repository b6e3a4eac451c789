package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
)

const (
	// emulationReach is how many minor versions back upstream can emulate.
	emulationReach = 3

	versionTimeout       = 10 * time.Second
	versionRetryInterval = 2 * time.Second
	emulatedVersionFlag  = "emulated-version"
)

// emulateServer has the scheduler behave as one of its API server's version.
// It would otherwise wait, in silence, for APIs that an older server lacks.
func emulateServer(ctx context.Context, opts *options.Options, kubeconfig string) error {
	server, err := readServerVersion(ctx, opts.Master, kubeconfig)
	if err != nil {
		return err
	}
	logger := klog.FromContext(ctx)
	effective := opts.ComponentGlobalsRegistry.EffectiveVersionFor(basecompatibility.DefaultKubeComponent)
	flag := opts.Flags.FlagSet("feature gate").Lookup(emulatedVersionFlag)
	binary := utilversion.MajorMinor(effective.BinaryVersion().Major(), effective.BinaryVersion().Minor())
	oldest := binary.SubtractMinor(emulationReach)
	supported := fmt.Sprintf("%s to %s", oldest, binary)

	switch {
	case server.LessThan(oldest):
		return fmt.Errorf("the API server is Kubernetes %s, and this gpulane supports %s: upgrade the cluster first", server, supported)
	case server.GreaterThan(binary):
		// Refusing would stop all GPU scheduling on the day that a managed cluster upgrades itself.
		logger.Error(nil, "The API server is newer than this gpulane supports. It goes on, but ignores what newer versions added: upgrade gpulane",
			"server", server, "supported", supported)
	case !server.LessThan(effective.EmulationVersion()):
	case flag.Changed:
		return fmt.Errorf("--%s is %s, but the API server is Kubernetes %s: leave the flag out", emulatedVersionFlag, effective.EmulationVersion(), server)
	default:
		if err := flag.Value.Set(server.String()); err != nil {
			return err
		}
		if err := opts.ComponentGlobalsRegistry.Set(); err != nil {
			return fmt.Errorf("emulating Kubernetes %s, the API server's version: %w", server, err)
		}
	}
	logger.Info("Read the API server's version", "server", server, "emulating", effective.EmulationVersion())
	return nil
}

// readServerVersion waits for a server that is down, as the informers would.
func readServerVersion(ctx context.Context, master, kubeconfig string) (*utilversion.Version, error) {
	config, err := clientcmd.BuildConfigFromFlags(master, kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Timeout = versionTimeout
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	var info *version.Info
	err = wait.PollUntilContextCancel(ctx, versionRetryInterval, true, func(ctx context.Context) (done bool, err error) {
		info, err = client.ServerVersionWithContext(ctx)
		if err == nil || apierrors.IsNotFound(err) {
			return true, err
		}
		klog.FromContext(ctx).Error(err, "Cannot read the API server's version; will try again", "server", config.Host)
		return false, nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the version of the API server at %s: %w", config.Host, err)
	}
	return servedVersion(info)
}

// servedVersion returns the version whose APIs a server has, which may be older than its binary.
func servedVersion(info *version.Info) (*utilversion.Version, error) {
	text := info.GitVersion
	if minor := cmp.Or(info.EmulationMinor, info.Minor); minor != "" {
		// Managed clusters report a minor version such as 34+.
		text = cmp.Or(info.EmulationMajor, info.Major) + "." + strings.TrimSuffix(minor, "+")
	}
	parsed, err := utilversion.ParseMajorMinor(text)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's version: %w", err)
	}
	return parsed, nil
}
