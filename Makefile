# Run `make help` for the targets. docs/contributing.md says what each needs.

KUBERNETES_VERSION := $(shell awk '$$1 == "k8s.io/kubernetes" {print $$2}' go.mod)
# A semantic version, as krew demands, even before the first tag. Outside a checkout it is empty.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || \
	git describe --always --exclude '*' --dirty 2>/dev/null | sed 's/^/v0.0.0-g/')

# Feature gates derive from gitVersion, so it is Kubernetes' version and never ours.
LDFLAGS := -s -w \
	-X k8s.io/component-base/version.gitVersion=$(KUBERNETES_VERSION) \
	-X k8s.io/component-base/version.gitMajor=1 \
	-X k8s.io/component-base/version.gitMinor=$(word 2,$(subst ., ,$(KUBERNETES_VERSION)))
# Only the shipped binaries carry our version, so that a commit doesn't relink the others.
STAMPED_LDFLAGS = $(LDFLAGS) -X github.com/gpulane/gpulane/pkg/internal/version.stamp=$(VERSION)

CONTROLLER_GEN := sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
BENCHSTAT := golang.org/x/perf/cmd/benchstat@v0.0.0-20260908200009-22c9c6c9d4da
# Only its CRDs are used.
PROMETHEUS_OPERATOR := github.com/prometheus-operator/prometheus-operator@v0.92.1
TOOLS := $(CURDIR)/bin/tools

# The commit of the release that test-upgrade starts from.
RELEASED := 09e500b

# Programs from conda-forge.
HELM := kubernetes-helm=4.2.0
KUBECTL := kubernetes-client=1.34.3
PROMETHEUS := prometheus=2.34.0
OLDEST_KUBERNETES := kubernetes-server=1.34.3

# Tests that need what that API server lacks: MutatingAdmissionPolicy, DRA's extended resources, device
# taints or consumable capacity, or the gate GenericWorkload. The demo runs stock 1.37, which hangs on it.
NEEDS_NEWER_SERVER := ^Test(Routing|DRA(LimitAndBuffer|Tainted|Reclaim|Examples|SharesCount)|GenericWorkload|Demo)
# What only builds or tests gpulane is in modules of its own, so that nothing which is shipped depends on it.
MODULES := . hack/image test/neighbours test/neighbours/karpenter
CONCURRENT_PACKAGES := ./pkg/plugins/... $(addprefix ./pkg/internal/,controller/... scheduling/... ledger analysis/offline)

.PHONY: build dist image test test-browser test-chart test-upgrade test-manual test-metrics test-neighbours test-oldest test-race test-seeds soak test-dist fuzz mutants demo sandbox bench bench-live bench-packing bench-sharing lint generate verify-generated help FORCE

build: bin/gpulane-scheduler bin/gpulane ## Build the binaries into bin/

dist: ## Build release archives for PLATFORMS, their checksums and a krew manifest into dist/
	@hack/dist.sh "$(VERSION)" "$(STAMPED_LDFLAGS)"

image: ## Build the scheduler's image for PLATFORMS, as an OCI archive in dist/; it needs no Docker
	@hack/image.sh "$(VERSION)" "$(STAMPED_LDFLAGS)"

test: bin/gpulane-scheduler bin/gpulane bin/gpulane-controlplane ## Run every test that needs only Go, the integration and fault tests included
	go test -count=1 -vet=off -timeout 25m ./...

test-browser: ## Open the HTML report in Chromium, which must be on PATH
	go test -count=1 -vet=off -tags browser -run Browser ./pkg/internal/analysis/simulation/report

test-chart: $(TOOLS)/helm $(TOOLS)/kube-apiserver $(TOOLS)/prometheus-operator-crds ## Install, upgrade and uninstall the Helm chart on a throw-away cluster
	go test -count=1 -vet=off -tags helm -run ^TestChart ./test/integration

test-manual: bin/gpulane-scheduler bin/gpulane bin/gpulane-controlplane $(TOOLS)/kubectl ## Run the example of each task in the manual, with kubectl
	go test -count=1 -vet=off -tags kubectl -run ^TestExamples ./test/manual

test-upgrade: $(TOOLS)/helm $(TOOLS)/prometheus-operator-crds bin/release-$(RELEASED) ## Upgrade a busy cluster from the last release, and roll it back
	GPULANE_RELEASE=$(CURDIR)/bin/release-$(RELEASED) go test -count=1 -vet=off -tags helm -run ^TestUpgrade ./test/integration

test-metrics: $(TOOLS)/prometheus $(TOOLS)/promtool ## See every alert fire and clear, and run every query of the dashboard, the alerts and the CLI on a real Prometheus
	$(TOOLS)/promtool test rules test/alerts/testdata/cases.yaml
	go test -count=1 -vet=off -tags prometheus -run '^Test(Prometheus|EveryAlert)' ./test/alerts ./test/integration ./pkg/cli

test-neighbours: bin/gpulane-scheduler bin/gpulane bin/gpulane-controlplane ## Run beside the real LeaderWorkerSet, JobSet, training operator, KubeRay, Kueue and Karpenter
	go -C test/neighbours test -count=1 -vet=off -timeout 30m ./...
	go -C test/neighbours/karpenter test -count=1 -vet=off -timeout 30m -parallel 6 ./...

test-oldest: $(TOOLS)/kube-apiserver ## Run the integration tests on the oldest API server that is supported
	GPULANE_APISERVER=$(TOOLS)/kube-apiserver go test -count=1 -vet=off -timeout 30m -skip '$(NEEDS_NEWER_SERVER)' ./test/integration

test-race: ## Run the race detector on the packages that share state, and in the real scheduler
	go test -count=1 -vet=off -race -timeout 60m $(CONCURRENT_PACKAGES)
	SCHEDULER_GOFLAGS=-race go test -count=1 -vet=off -timeout 60m ./test/integration ./test/faults

test-seeds: ## Run every property test on new random seeds for SEEDTIME, JOBS at once
	@hack/seeds.sh

soak: ## Run 100,000 pods through one scheduler, and check its heap and its ledger
	go test -count=1 -vet=off -timeout 3h -tags soak -v ./test/soak $(SOAK_FLAGS)

test-dist: bin/gpulane-controlplane ## Install from an archive, from a git URL and from the image for PLATFORMS, and run the binaries outside the checkout
	go test -count=1 -vet=off -timeout 60m -tags dist ./test/dist

fuzz: ## Fuzz every target, or those that match FUZZ, for FUZZTIME each
	@hack/fuzz.sh

mutants: ## Break each rule in turn, and check that the model-based tests notice
	@hack/mutate.sh

demo: bin/gpulane-scheduler bin/gpulane bin/gpulane-controlplane bin/gpulane-stock-scheduler bin/gpulane-demo ## Play an incident on a throw-away cluster
	@bin/gpulane-demo

sandbox: bin/gpulane-scheduler bin/gpulane bin/gpulane-controlplane bin/gpulane-sandbox ## Keep a throw-away cluster up for kubectl
	@bin/gpulane-sandbox $(SANDBOX_FLAGS)

bench: $(TOOLS)/benchstat ## Compare a scheduling decision with stock kube-scheduler's
	@hack/bench.sh $(TOOLS)/benchstat

bench-live: bin/gpulane-scheduler bin/gpulane-controlplane bin/gpulane-stock-scheduler bin/gpulane-bench ## Compare the two binaries on a throw-away cluster (Linux)
	@bin/gpulane-bench live $(BENCH_FLAGS)
	@bin/gpulane-bench loads $(LOADS_FLAGS)

bench-packing: bin/gpulane bin/gpulane-bench ## Compare packing on the openb trace, whose files are in TRACES
	@test -d "$(TRACES)" || { echo "set TRACES to the directory of openb's CSV files; docs/performance.md says where to get them" >&2; exit 2; }
	@bin/gpulane-bench packing $(BENCH_FLAGS) "$(TRACES)"/openb_node_list_gpu_node.csv "$(TRACES)"/openb_pod_list_*.csv
	@bin/gpulane-bench churn $(BENCH_FLAGS) "$(TRACES)"/openb_node_list_gpu_node.csv "$(TRACES)"/openb_pod_list_default.csv

bench-sharing: bin/gpulane bin/gpulane-bench ## Measure fair share on the Helios trace and moves on openb, whose files are in TRACES
	@test -d "$(TRACES)" || { echo "set TRACES to the directory of the traces' CSV files; docs/performance.md says where to get them" >&2; exit 2; }
	@bin/gpulane-bench helios "$(TRACES)"/helios_venus_2vc_sept.csv
	@bin/gpulane-bench churn -profiles gpulane,moves -load 0.99 $(BENCH_FLAGS) "$(TRACES)"/openb_node_list_gpu_node.csv "$(TRACES)"/openb_pod_list_default.csv

lint: $(TOOLS)/golangci-lint ## Run go vet and golangci-lint
	for module in $(MODULES); do (cd $$module && go vet ./... && $(TOOLS)/golangci-lint run) || exit; done

generate: $(TOOLS)/controller-gen $(TOOLS)/helm ## Regenerate the deep copies, the CRDs and the plain manifests
	$(TOOLS)/controller-gen object crd paths=./pkg/apis/... output:crd:dir=manifests/crds
	hack/generate-manifests.sh $(TOOLS)/helm

verify-generated: ## Fail if generated files or go.mod are stale
	@hack/verify-generated.sh $(MODULES)

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' Makefile

bin/gpulane-scheduler: FORCE
	@hack/build.sh $@ ./cmd/$(@F) "$(STAMPED_LDFLAGS)" $(SCHEDULER_GOFLAGS)

# With the two links on its PATH, kubectl runs the CLI as a plugin and completes its arguments.
bin/gpulane: FORCE
	@hack/build.sh $@ ./cmd/$(@F) "$(STAMPED_LDFLAGS)"
	@ln -sf gpulane bin/kubectl-gpulane
	@ln -sf gpulane bin/kubectl_complete-gpulane

bin/gpulane-controlplane bin/gpulane-sandbox bin/gpulane-stock-scheduler bin/gpulane-demo bin/gpulane-bench: FORCE
	@hack/build.sh $@ ./test/cmd/$(@F:gpulane-%=%) "$(LDFLAGS)"

bin/release-%:
	@hack/release.sh $* $@

$(TOOLS)/controller-gen:
	GOBIN=$(TOOLS) go install $(CONTROLLER_GEN)

$(TOOLS)/golangci-lint:
	GOBIN=$(TOOLS) go install $(GOLANGCI_LINT)

$(TOOLS)/benchstat:
	GOBIN=$(TOOLS) go install $(BENCHSTAT)

$(TOOLS)/helm:
	hack/conda-tool.sh $@ $(HELM)

$(TOOLS)/kubectl:
	hack/conda-tool.sh $@ $(KUBECTL)

$(TOOLS)/prometheus:
	hack/conda-tool.sh $@ $(PROMETHEUS)

$(TOOLS)/promtool:
	hack/promtool.sh $@

$(TOOLS)/prometheus-operator-crds:
	go mod download $(PROMETHEUS_OPERATOR)
	mkdir -p $(@D)
	ln -sfn "$$(go list -m -f '{{.Dir}}' $(PROMETHEUS_OPERATOR))/example/prometheus-operator-crd" $@

$(TOOLS)/kube-apiserver:
	hack/conda-tool.sh $@ $(OLDEST_KUBERNETES)
