// Package object builds Kubernetes objects fluently, so that a test or an act of
// the demo reads as a scenario. Every method changes its builder and returns it.
package object

import (
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Builder makes one object, or several that are alike.
type Builder interface {
	Build() []runtime.Object
}

// finished is an object with nothing left to choose.
type finished struct{ object runtime.Object }

func (f finished) Build() []runtime.Object { return []runtime.Object{f.object.DeepCopyObject()} }

// PriorityClass is a class with the given value.
func PriorityClass(name string, value int32) Builder {
	return finished{&schedulingv1.PriorityClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Value:      value,
	}}
}

// NamespaceBuilder builds a Namespace.
type NamespaceBuilder struct{ namespace v1.Namespace }

// Namespace starts a namespace without labels.
func Namespace(name string) *NamespaceBuilder {
	return &NamespaceBuilder{v1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
	}}
}

// Label sets a label.
func (b *NamespaceBuilder) Label(key, value string) *NamespaceBuilder {
	metav1.SetMetaDataLabel(&b.namespace.ObjectMeta, key, value)
	return b
}

// Build implements Builder.
func (b *NamespaceBuilder) Build() []runtime.Object { return finished{&b.namespace}.Build() }
