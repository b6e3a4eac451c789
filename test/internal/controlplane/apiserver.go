package controlplane

import (
	"context"
	"errors"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

func runAPIServer(ctx context.Context, listener net.Listener, etcdURL string, creds *credentials, bare bool) error {
	opts := options.NewServerRunOptions()
	opts.SecureServing.Listener = listener
	if bare {
		// No controller would take the taint off a new node.
		opts.Admission.GenericAdmission.DisablePlugins = append(opts.Admission.GenericAdmission.DisablePlugins, "TaintNodesByCondition")
	}
	err := parseFlags(opts.Flags(),
		"--etcd-servers="+etcdURL,
		"--bind-address="+loopback,
		"--advertise-address="+loopback,
		"--tls-cert-file="+creds.servingCertFile,
		"--tls-private-key-file="+creds.servingKeyFile,
		"--token-auth-file="+creds.tokenFile,
		// With these the API server publishes the ConfigMap extension-apiserver-authentication, which schedulers read.
		"--client-ca-file="+creds.clientCAFile,
		"--requestheader-client-ca-file="+creds.clientCAFile,
		"--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+creds.signingKeyFile,
		"--service-account-signing-key-file="+creds.signingKeyFile,
		"--service-cluster-ip-range=10.96.0.0/16",
		// Device plugins' DaemonSets are privileged.
		"--allow-privileged",
		// An Endpoints object may not hold a loopback address.
		"--endpoint-reconciler-type=none",
		// A scheduler under test should be limited by its own settings only.
		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=2000",
		"--max-mutating-requests-inflight=2000",
	)
	if err != nil {
		return err
	}
	if err := opts.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	completed, err := opts.Complete(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(completed.Validate()...); err != nil {
		return err
	}
	return app.Run(ctx, completed)
}

func waitForAPIServer(ctx context.Context, client kubernetes.Interface) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil, nil
	})
}
