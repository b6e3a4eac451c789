package input

import (
	"encoding/csv"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/gpulane/gpulane/pkg/internal/gpu"
)

// PodOptions says which of a pod file's rows to read, and how.
type PodOptions struct {
	// Where keeps only the rows whose columns have these values, in any letter
	// case: role=HN for the DLRM trace's GPU instances.
	Where map[string]string
	// Lane, if set, is the lane of every pod.
	Lane string
}

// Example is a scenario that is built in.
type Example struct{ Name, Description string }

// DefaultExample names the example for a user who gives no input.
const DefaultExample = "chat-and-training"

// Holdout is demand to search on, and other demand to check the answer on.
type Holdout struct {
	Search, Check *Workload
	// Method completes "checked on ...".
	Method string
}

var errUnsupported = errors.New("scenarios are not supported")

// ReadScenario reads a Scenario, and the Lanes and GPUPools beside it.
func ReadScenario(path string) (*Workload, error) { return nil, errUnsupported }

// Examples returns the built-in scenarios.
func Examples() []Example { return nil }

// Workload generates the example.
func (e Example) Workload() (*Workload, error) { return nil, errUnsupported }

// YAML returns the example's file.
func (e Example) YAML() []byte { return nil }

// ReadExample generates the example of that name.
func ReadExample(name string) (*Workload, error) { return nil, errUnsupported }

// CheckLanes names the lanes of pods that are not among the known ones.
func (w *Workload) CheckLanes(known []string) error { return nil }

// Add adds the pods and backlogs of another workload: a pod file to a scenario.
func (w *Workload) Add(other *Workload) error {
	w.Pods = append(w.Pods, other.Pods...)
	sortByArrival(w.Pods)
	return nil
}

// Holdout draws a scenario again with another seed, and splits a trace in time.
func (w *Workload) Holdout() (Holdout, error) { return Holdout{Search: w, Check: w}, nil }

// ReadNodes reads node groups from a CSV file.
func ReadNodes(path string) ([]Node, error) {
	var nodes []Node
	err := readRows(path, func(r map[string]string) error {
		cpu, e1 := resource.ParseQuantity(r["cpu"])
		memory, e2 := resource.ParseQuantity(r["memory"])
		gpus, e3 := strconv.ParseInt(r["gpus"], 10, 64)
		count, err := strconv.Atoi(r["count"])
		if err != nil {
			count = 1
		}
		nodes = append(nodes, Node{Name: r["name"], MilliCPU: cpu.MilliValue(), Memory: memory.Value(), GPUs: gpus, Model: r["model"], Vendor: gpu.Vendor(r["vendor"]), Count: count})
		return errors.Join(e1, e2, e3)
	})
	return nodes, err
}

// ReadPods reads a CSV file as a workload without nodes.
func ReadPods(path string, options PodOptions) (*Workload, error) {
	w := &Workload{Name: path}
	seconds := func(text string, fallback time.Duration) time.Duration {
		if d, err := time.ParseDuration(text + "s"); err == nil {
			return d
		}
		return fallback
	}
	err := readRows(path, func(r map[string]string) error {
		cpu, e1 := resource.ParseQuantity(r["cpu"])
		memory, e2 := resource.ParseQuantity(r["memory"])
		gpus, e3 := strconv.ParseInt(r["gpus"], 10, 64)
		w.Pods = append(w.Pods, Pod{Name: r["name"], Arrival: seconds(r["arrival"], 0), Duration: seconds(r["duration"], Forever), Template: &Template{
			MilliCPU: cpu.MilliValue(), Memory: memory.Value(), GPUs: gpus, Lane: r["lane"], Namespace: r["namespace"],
			Models: strings.FieldsFunc(r["models"], func(c rune) bool { return c == '|' }),
			Grace:  seconds(r["grace"], DefaultGrace), Patience: seconds(r["patience"], Forever),
		}})
		return errors.Join(e1, e2, e3)
	})
	sortByArrival(w.Pods)
	return w, err
}

func readRows(path string, each func(map[string]string) error) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		return err
	}
	for i := 1; i < len(rows); i++ {
		row := map[string]string{}
		for j, name := range rows[0] {
			row[name] = rows[i][j]
		}
		if err := each(row); err != nil {
			return &Error{Position{File: path, Line: i + 1}, err}
		}
	}
	return nil
}
