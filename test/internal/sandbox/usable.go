package sandbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const usableTimeout = time.Minute

var (
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	nodeKind      = schema.GroupKind{Kind: "Node"}
)

// waitUntilUsable waits for what controllers must add before the objects can be relied on.
func (c *Cluster) waitUntilUsable(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, obj := range objects {
		err := retry(ctx, usableTimeout, func(ctx context.Context) error {
			switch obj.GroupVersionKind().GroupKind() {
			case crdKind:
				return c.checkCRD(ctx, obj)
			case namespaceKind:
				return c.checkNamespace(ctx, obj.GetName())
			case nodeKind:
				return c.checkNode(ctx, obj.GetName())
			default:
				return nil
			}
		})
		if err != nil {
			return fmt.Errorf("waiting for %s %s: %w", obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}

// servedKinds is the part of a CRD that says what it serves.
type servedKinds struct {
	Spec struct {
		Group string `json:"group"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
		} `json:"versions"`
	} `json:"spec"`
}

// checkCRD succeeds once every served version can be discovered and listed.
func (c *Cluster) checkCRD(ctx context.Context, obj *unstructured.Unstructured) error {
	var crd servedKinds
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
		resource, err := c.resourceFor(kind, metav1.NamespaceDefault)
		if err != nil {
			return err
		}
		if _, err := resource.List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return err
		}
	}
	return nil
}

// checkNamespace succeeds once the namespace has the service account without which admission refuses pods.
func (c *Cluster) checkNamespace(ctx context.Context, name string) error {
	_, err := c.Client.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
	return err
}

// checkNode succeeds once the node is adopted and, if Ready, rid of the taint that admission gives every new node.
func (c *Cluster) checkNode(ctx context.Context, name string) error {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	ready := slices.IndexFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady })
	if ready < 0 {
		return fmt.Errorf("it has no %s condition", v1.NodeReady)
	}
	tainted := slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeNotReady })
	if tainted && node.Status.Conditions[ready].Status == v1.ConditionTrue {
		return fmt.Errorf("it still has the taint %s", v1.TaintNodeNotReady)
	}
	return nil
}
