package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

var applyOptions = metav1.ApplyOptions{FieldManager: "gpulane-sandbox", Force: true}

// ApplyPath applies a file, or the *.yaml files of a directory in name order,
// less kustomization.yaml. A relative path starts at Root.
func (c *Cluster) ApplyPath(ctx context.Context, path string) error {
	files, err := manifestFiles(path)
	if err != nil {
		return err
	}
	for _, file := range files {
		manifest, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := c.Apply(ctx, manifest); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

func manifestFiles(path string) ([]string, error) {
	if !filepath.IsAbs(path) {
		root, err := Root()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(root, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".yaml" && name != "kustomization.yaml" {
			files = append(files, filepath.Join(path, name))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no manifests", path)
	}
	return files, nil
}

// Apply applies YAML documents or Lists in order, on the server side, with any
// status that they give. Before it goes on, it waits for a CRD to be served, a
// namespace to accept pods, and a Ready node to lose its not-ready taint.
func (c *Cluster) Apply(ctx context.Context, manifest []byte) error {
	objects, err := decode(manifest)
	if err != nil {
		return fmt.Errorf("decoding the manifest: %w", err)
	}
	// A run of one kind is awaited together, or a large fleet would pay a poll for each node.
	var unsettled []*unstructured.Unstructured
	for i, obj := range objects {
		if err := c.applyObject(ctx, obj); err != nil {
			return fmt.Errorf("applying %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
		unsettled = append(unsettled, obj)
		if i+1 < len(objects) && objects[i+1].GetKind() == obj.GetKind() {
			continue
		}
		if err := c.waitUntilUsable(ctx, unsettled); err != nil {
			return err
		}
		unsettled = nil
	}
	return nil
}

func decode(manifest []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 { // only comments
			continue
		}
		decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document.Raw)
		if err != nil {
			return nil, err
		}
		switch decoded := decoded.(type) {
		case *unstructured.Unstructured:
			objects = append(objects, decoded)
		case *unstructured.UnstructuredList:
			for i := range decoded.Items {
				objects = append(objects, &decoded.Items[i])
			}
		}
	}
}

func (c *Cluster) applyObject(ctx context.Context, obj *unstructured.Unstructured) error {
	resource, err := c.resourceFor(obj.GroupVersionKind(), obj.GetNamespace())
	if err != nil {
		return err
	}
	// A snapshot carries the identities of another cluster.
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetManagedFields(nil)
	if _, err := resource.Apply(ctx, obj.GetName(), obj, applyOptions); err != nil {
		return err
	}
	// A generated CRD may carry a blank status, which must not replace the server's.
	if status, _ := obj.Object["status"].(map[string]any); len(status) == 0 || obj.GroupVersionKind().GroupKind() == crdKind {
		return nil
	}
	_, err = resource.ApplyStatus(ctx, obj.GetName(), obj, applyOptions)
	return err
}

// resourceFor asks the server each time, because CRDs come and go.
func (c *Cluster) resourceFor(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	served, err := c.Client.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err != nil {
		return nil, fmt.Errorf("discovering %s: %w", kind.GroupVersion(), err)
	}
	for _, r := range served.APIResources {
		if isSubresource := strings.Contains(r.Name, "/"); isSubresource || r.Kind != kind.Kind {
			continue
		}
		resource := c.Dynamic.Resource(kind.GroupVersion().WithResource(r.Name))
		if !r.Namespaced {
			return resource, nil
		}
		return resource.Namespace(cmp.Or(namespace, metav1.NamespaceDefault)), nil
	}
	return nil, fmt.Errorf("%s has no kind %s", kind.GroupVersion(), kind.Kind)
}
