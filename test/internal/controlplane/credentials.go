package controlplane

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// credentials are the secrets of one cluster, made afresh for each.
type credentials struct {
	servingCertFile string
	servingKeyFile  string
	signingKeyFile  string // signs service account tokens
	tokenFile       string
	clientCAFile    string

	servingChain []byte // ends with its CA
	adminToken   string
}

func newCredentials(dir string) (*credentials, error) {
	servingChain, servingKey, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	clientCA, err := newKeylessCA()
	if err != nil {
		return nil, err
	}
	c := &credentials{
		servingCertFile: filepath.Join(dir, "apiserver.crt"),
		servingKeyFile:  filepath.Join(dir, "apiserver.key"),
		signingKeyFile:  filepath.Join(dir, "service-accounts.key"),
		tokenFile:       filepath.Join(dir, "tokens.csv"),
		clientCAFile:    filepath.Join(dir, "client-ca.crt"),
		servingChain:    servingChain,
		adminToken:      rand.Text(),
	}
	return c, errors.Join(
		os.WriteFile(c.servingCertFile, servingChain, 0o600),
		os.WriteFile(c.servingKeyFile, servingKey, 0o600),
		os.WriteFile(c.signingKeyFile, signingKey, 0o600),
		os.WriteFile(c.tokenFile, []byte(c.adminToken+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(c.clientCAFile, clientCA, 0o600),
	)
}

// newKeylessCA returns a CA that vouches for nobody, since its key is thrown away: clients use tokens.
func newKeylessCA() ([]byte, error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "gpulane-sandbox-clients"}, key)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(ca)
}

// writeKubeconfig renames the file into place, because the parent process polls for it.
func (c *credentials) writeKubeconfig(path, server string) error {
	const name = "gpulane-sandbox"
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: c.servingChain}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: c.adminToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
	partial := path + ".partial"
	if err := clientcmd.WriteToFile(config, partial); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
