//go:build dist

// Package dist installs gpulane in each way that a user can, and makes both
// binaries do their main job outside the checkout.
package dist

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	module   = "github.com/gpulane/gpulane"
	platform = runtime.GOOS + "/" + runtime.GOARCH
	release  = "v0.9.8-test.1"
)

func TestArchive(t *testing.T) {
	const url = "https://example.com/gpulane/"
	dist, bin := t.TempDir(), t.TempDir()
	shell{t: t, dir: checkout(t)}.run("make", "dist", "VERSION="+release, "PLATFORMS="+platform, "DIST="+dist, "DOWNLOAD_URL="+url)

	archive := fmt.Sprintf("gpulane_%s_%s_%s.tar.gz", release, runtime.GOOS, runtime.GOARCH)
	shell{t: t, dir: dist}.run("sha256sum", "--check", "--strict", "checksums.txt")
	sum := fmt.Sprintf("%x", sha256.Sum256(read(t, dist, archive)))
	wantEqual(t, "checksums.txt", sum+"  "+archive+"\n", string(read(t, dist, "checksums.txt")))

	var plugin krewPlugin
	must(t, yaml.UnmarshalStrict(read(t, dist, "gpulane.yaml"), &plugin))
	wantEqual(t, "the plugin", "krew.googlecontainertools.github.com/v1alpha2 Plugin gpulane "+release,
		strings.Join([]string{plugin.APIVersion, plugin.Kind, plugin.Metadata.Name, plugin.Spec.Version}, " "))
	wantEqual(t, "its platforms", []krewPlatform{{
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{"os": runtime.GOOS, "arch": runtime.GOARCH}},
		URI:      url + archive, SHA256: sum, Files: []krewFile{{From: "gpulane", To: "."}}, Bin: "gpulane",
	}}, plugin.Spec.Platforms)
	if short := plugin.Spec.ShortDescription; short == "" || strings.Contains(short, "\n") {
		t.Errorf("krew wants a short description of one line, not %q", short)
	}

	wantEqual(t, "the regular files", []string{"gpulane", "gpulane-scheduler"}, regularFiles(t, filepath.Join(dist, archive)))
	shell{t: t, dir: bin}.run("tar", "-xzf", filepath.Join(dist, archive))
	installed := installation{t, bin, release}
	installed.wantVersion()
	installed.wantStampedScheduler()
	installed.wantMainJobs()
}

func TestDistRefusesBadSettings(t *testing.T) {
	for setting, want := range map[string]string{
		"VERSION=1.0":              "needs a semantic version",
		"PLATFORMS=linux-amd64":    "write linux/ARCH",
		"DOWNLOAD_URL=example.com": "write a URL",
	} {
		output, status := shell{t: t, dir: checkout(t)}.try("make", "dist", "DIST="+t.TempDir(), "VERSION="+release, "PLATFORMS="+platform, setting)
		if status == 0 || !strings.Contains(output, want) {
			t.Errorf("%s: status %d, and %s", setting, status, output)
		}
	}
}

func TestGoInstallFromGit(t *testing.T) {
	repository, bin := t.TempDir(), t.TempDir()
	// A commit of the working tree. At a fixed time, the same files make no new module in Go's cache.
	const date = "2026-01-01T00:00:00Z"
	git := shell{t: t, dir: checkout(t), env: []string{"GIT_DIR=" + repository, "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_AUTHOR_DATE=" + date, "GIT_COMMITTER_DATE=" + date}}
	git.run("git", "init", "--bare")
	git.run("git", "--work-tree=.", "add", "--all")
	git.run("git", "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Test")
	commit := strings.TrimSpace(git.run("git", "rev-parse", "HEAD"))

	shell{t: t, dir: bin, env: []string{
		"GOBIN=" + bin, "GOPRIVATE=github.com/gpulane",
		// With only this protocol, git cannot reach the real host.
		"GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}}.run("go", "install", module+"/cmd/...@"+commit)

	installed := installation{t, bin, "v0.0.0-20260101000000-" + commit[:12]}
	installed.wantVersion()
	installed.wantMainJobs()
}

// No container runtime is at hand, so this runs the Dockerfile's one command on what .dockerignore lets through.
func TestDockerfileBuildsFromItsContext(t *testing.T) {
	root, context := checkout(t), t.TempDir()
	for line := range strings.Lines(string(read(t, root, ".dockerignore"))) {
		if path, kept := strings.CutPrefix(strings.TrimSpace(line), "!"); kept {
			shell{t: t, dir: root}.run("cp", "-R", "--parents", path, context)
		}
	}
	_, command, _ := strings.Cut(strings.ReplaceAll(string(read(t, root, "Dockerfile")), "\\\n", ""), "\nRUN ")
	command, _, _ = strings.Cut(command, "\n")
	for strings.HasPrefix(command, "--mount=") {
		_, command, _ = strings.Cut(command, " ")
		command = strings.TrimSpace(command)
	}
	shell{t: t, dir: context, env: []string{"TARGETOS=" + runtime.GOOS, "TARGETARCH=" + runtime.GOARCH, "VERSION=" + release}}.run("sh", "-c", command)

	bin := filepath.Join(context, "bin")
	installation{t, bin, release}.wantStampedScheduler()
	// The image has no C library.
	wantPhrases(t, shell{t: t, dir: bin}.run("go", "version", "-m", "gpulane-scheduler"), "CGO_ENABLED=0", "-trimpath=true")
}

// krewPlugin has the fields of krew's manifest that we use.
type krewPlugin struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		Version          string         `json:"version"`
		ShortDescription string         `json:"shortDescription"`
		Description      string         `json:"description"`
		Platforms        []krewPlatform `json:"platforms"`
	} `json:"spec"`
}

type krewPlatform struct {
	Selector metav1.LabelSelector `json:"selector"`
	URI      string               `json:"uri"`
	SHA256   string               `json:"sha256"`
	Files    []krewFile           `json:"files"`
	Bin      string               `json:"bin"`
}

type krewFile struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// regularFiles fails on a link, as krew does.
func regularFiles(t *testing.T, path string) (names []string) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return names
		}
		must(t, err)
		wantEqual(t, "the type of "+header.Name, byte(tar.TypeReg), header.Typeflag)
		names = append(names, header.Name)
	}
}

func wantEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
