package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/gpulane/gpulane/pkg/apis/v1alpha1"
	"github.com/gpulane/gpulane/pkg/internal/model/gpu"
	"github.com/gpulane/gpulane/pkg/internal/phrase"
	"github.com/gpulane/gpulane/pkg/internal/typo"
)

func (e *examiner) unsuitable(r *route) []Cause {
	device := r.node.Inventory.Device
	for _, offer := range r.node.Inventory.Offers {
		if e.Demand.Units(offer.Resource) > 0 && e.Needs.Check(offer.Device)|e.PluginRefusal(&offer) != 0 {
			device = offer.Device
		}
	}
	if grant := e.Grant(r.node); grant != nil {
		for _, granted := range grant.Devices {
			if e.Needs.Check(granted) != 0 {
				device = granted
			}
		}
	}
	return e.deviceMismatches(e.where(r), device, r.mismatch)
}

// withoutTyposOf drops the names that the catalogue lacks, and that are nearly a model's.
func withoutTyposOf(model string, names []string, catalogue *gpu.Catalogue) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, known := catalogue.ModelIn(name)
		_, near := typo.Closest(name, []string{model})
		return near && !known
	})
}

// deviceMismatches has a cause for each requirement that a device fails.
func (e *examiner) deviceMismatches(where string, device gpu.Device, mismatch gpu.Mismatch) (causes []Cause) {
	causes = e.pluginRefusals(where, device, mismatch)
	model := cmp.Or(device.Model, device.Vendor.Title())
	add := func(code Code, has, fix string, edit func(*v1.Pod)) {
		causes = append(causes, Cause{Code: code, Facts: where + " " + has, Fix: fix, Edit: edit, subject: has})
	}
	if mismatch&gpu.WrongModel != 0 {
		wanted := e.Needs.Models.Names()
		has := model
		if memory := device.DescribeMemory(); memory != "" {
			has += " (" + memory + ")"
		}
		hint, otherwise := e.modelHint(wanted), "add nodes with "+phrase.List(wanted, "or")
		if hint != "" {
			otherwise = "correct the name"
		}
		add(ModelMismatch,
			fmt.Sprintf("has %s; the pod wants %s%s", has, phrase.List(wanted, "or"), hint),
			fmt.Sprintf("add %s to the annotation %s, or %s", model, v1alpha1.AnnotationModels, otherwise),
			annotate(v1alpha1.AnnotationModels, strings.Join(append(withoutTyposOf(model, wanted, e.Ledger.Catalogue()), model), ",")))
	}
	if mismatch&gpu.SliceOfModel != 0 {
		has := fmt.Sprintf("gives %s of its %s", device.Sharing, model)
		if memory := device.DescribeMemory(); memory != "" {
			has += ", with " + memory
		}
		wanted := e.Needs.Models.Names()
		add(ModelMismatch,
			fmt.Sprintf("%s; the pod wants %s, which means all of its memory", has, phrase.List(wanted, "or")),
			fmt.Sprintf("add nodes with whole GPUs, or if a part will do, add %s without a size to the annotation %s", model, v1alpha1.AnnotationModels),
			annotate(v1alpha1.AnnotationModels, strings.Join(append(wanted, model), ",")))
	}
	if mismatch&gpu.MemoryTooSmall != 0 {
		fix, edit := "add nodes with larger GPUs, or lower the annotation "+v1alpha1.AnnotationMinGPUMemory, (func(*v1.Pod))(nil)
		if enough := memoryMetBy(device); enough != "" {
			fix = fix + " to " + enough
			edit = annotate(v1alpha1.AnnotationMinGPUMemory, enough)
		}
		add(GPUMemoryTooSmall, fmt.Sprintf("has %s with %s for each unit; the pod wants %s", model, device.DescribeMemory(), e.Needs.MinMemory), fix, edit)
	}
	if mismatch&gpu.ComputeTooLow != 0 {
		has, fix, lower := "no CUDA compute capability", "remove the annotation "+v1alpha1.AnnotationMinComputeCapability, ""
		if device.Compute != (gpu.ComputeCapability{}) {
			lower = device.Compute.String()
			has = "compute capability " + lower
			fix = fmt.Sprintf("lower the annotation %s to %s", v1alpha1.AnnotationMinComputeCapability, lower)
		}
		add(ComputeCapabilityTooLow, fmt.Sprintf("has %s, with %s; the pod wants %s", model, has, e.Needs.MinCompute),
			"add nodes with newer NVIDIA GPUs, or "+fix, annotate(v1alpha1.AnnotationMinComputeCapability, lower))
	}
	if mismatch&gpu.WrongBackend != 0 {
		add(BackendMismatch,
			fmt.Sprintf("has %s GPUs, which don't run the backend %s", device.Vendor.Title(), e.Needs.Backend),
			fmt.Sprintf("request the resource of a vendor that runs %s, or correct the annotation %s", e.Needs.Backend, v1alpha1.AnnotationBackend), nil)
	}
	if mismatch&gpu.NotExclusive != 0 {
		add(NotExclusive,
			fmt.Sprintf("gives %s of its %s; the pod wants a whole GPU", device.Sharing, model),
			"add nodes that don't share their GPUs, or remove the annotation "+v1alpha1.AnnotationExclusive,
			annotate(v1alpha1.AnnotationExclusive, ""))
	}
	if mismatch&gpu.AnyUnknown != 0 {
		properties, annotations := unknownProperties(mismatch)
		add(PropertyUnknown,
			fmt.Sprintf("has no readable label that tells its GPUs' %s, to check against %s", phrase.List(properties, "or"), phrase.List(annotations, "and")),
			"run the vendor's node labeller there, or remove "+phrase.List(annotations, "and"),
			func(pod *v1.Pod) {
				for _, key := range annotations {
					delete(pod.Annotations, key)
				}
			})
	}
	return causes
}

// memoryMetBy returns the largest min-gpu-memory that a device is sure to meet, if any.
func memoryMetBy(device gpu.Device) string {
	if device.MemoryMiB > 0 {
		return fmt.Sprintf("%dMi", device.MemoryMiB)
	}
	// Only the size as sold is known, as "16 GB" or "40 to 80 GB".
	if least, _, known := strings.Cut(device.DescribeMemory(), " "); known {
		return least + "GB"
	}
	return ""
}

func unknownProperties(mismatch gpu.Mismatch) (properties, annotations []string) {
	for _, unknown := range []struct {
		bit                  gpu.Mismatch
		property, annotation string
	}{
		{gpu.ModelUnknown, "model", v1alpha1.AnnotationModels},
		{gpu.MemoryUnknown, "memory", v1alpha1.AnnotationMinGPUMemory},
		{gpu.ComputeUnknown, "compute capability", v1alpha1.AnnotationMinComputeCapability},
		{gpu.ExclusiveUnknown, "sharing", v1alpha1.AnnotationExclusive},
	} {
		if mismatch&unknown.bit != 0 {
			properties = append(properties, unknown.property)
			annotations = append(annotations, unknown.annotation)
		}
	}
	return properties, annotations
}

// modelHint guesses at a name that is no model at all, preferring the cluster's own.
func (e *examiner) modelHint(wanted []string) string {
	catalogue := e.Ledger.Catalogue()
	for _, name := range wanted {
		if _, known := catalogue.ModelIn(name); known {
			continue
		}
		var present []string
		for _, node := range e.oneOfEachClass() {
			present = append(present, node.Model())
		}
		return cmp.Or(typo.Hint(name, present), typo.Hint(name, catalogue.ModelNames()))
	}
	return ""
}
