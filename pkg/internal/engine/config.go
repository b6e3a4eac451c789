package engine

import (
	"fmt"
	"os"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
)

// LoadConfig reads and checks a KubeSchedulerConfiguration, with our defaults.
// An empty path gives the default configuration.
func LoadConfig(path string) (*config.KubeSchedulerConfiguration, error) {
	if path == "" {
		return complete(&configv1.KubeSchedulerConfiguration{})
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	cfg, err := decodeConfig(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cfg, nil
}

func decodeConfig(data []byte) (*config.KubeSchedulerConfiguration, error) {
	object, kind, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil)
	if err != nil {
		return nil, err
	}
	versioned, ok := object.(*configv1.KubeSchedulerConfiguration)
	if !ok {
		return nil, fmt.Errorf("the kind is %s, not KubeSchedulerConfiguration", kind.Kind)
	}
	if err := versioned.DecodeNestedObjects(scheme.Codecs.UniversalDeserializer()); err != nil {
		return nil, err
	}
	return complete(versioned)
}

func complete(versioned *configv1.KubeSchedulerConfiguration) (*config.KubeSchedulerConfiguration, error) {
	SetDefaults(versioned)
	cfg := &config.KubeSchedulerConfiguration{}
	if err := scheme.Scheme.Convert(versioned, cfg, nil); err != nil {
		return nil, err
	}
	cfg.APIVersion = configv1.SchemeGroupVersion.String()
	if errs := validation.ValidateKubeSchedulerConfiguration(cfg); errs != nil {
		return nil, errs
	}
	if _, err := readSettings(cfg.Profiles); err != nil {
		return nil, err
	}
	return cfg, nil
}
