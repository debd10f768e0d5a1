package integration

import (
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/openapi/openapitest"
	"sigs.k8s.io/yaml"

	"github.com/trustbundle/installer/internal/test/testca"
)

const injectLabel = "trustbundle.github.io/inject"

// namespaceLabels has the namespaces of an [apiServer], with the value of our label in each.
func namespaceLabels() map[string]string {
	return map[string]string{
		"opted-in":    "enabled",
		"opted-out":   "disabled",
		"blue":        "blue",
		"unlabelled":  "",
		"kube-system": "enabled",
		"skipped":     "enabled",
	}
}

// An apiServer is the admission plugin that runs policies in Kubernetes' API
// server, over a store that has one policy and some namespaces.
type apiServer struct {
	plugin *mutating.Plugin
}

// startAPIServer takes a policy and its bindings as "trustctl policy" prints them.
func startAPIServer(t *testing.T, policyYAML string) apiServer {
	t.Helper()
	objects := decodePolicy(t, policyYAML)
	for name, value := range namespaceLabels() {
		labels := map[string]string{corev1.LabelMetadataName: name}
		if value != "" {
			labels[injectLabel] = value
		}
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
	client := clientWithSchemas{fake.NewClientset(objects...)}
	factory := informers.NewSharedInformerFactory(client, 0)
	stop := t.Context().Done()

	plugin := must(mutating.NewPlugin(nil))
	initializer.New(
		client, dynamicfake.NewSimpleDynamicClient(scheme.Scheme), factory, authorizerfactory.NewAlwaysAllowAuthorizer(),
		feature.DefaultFeatureGate, compatibility.DefaultBuildEffectiveVersion(), stop, meta.NewDefaultRESTMapper(nil),
	).Initialize(plugin)
	if err := plugin.ValidateInitialization(); err != nil {
		t.Fatal(err)
	}
	factory.Start(stop)

	// The plugin learns the Pod's schema some time after it says that it is ready.
	server := apiServer{plugin}
	probe := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	testca.Eventually(t, "the plugin to be ready", func() bool {
		_, err := server.admit(t, "opted-in", probe)
		return err == nil || !strings.Contains(err.Error(), "not found")
	})
	return server
}

// admit returns a new Pod as the plugin leaves it.
func (s apiServer) admit(t *testing.T, namespace string, pod *corev1.Pod) (*corev1.Pod, error) {
	pod = pod.DeepCopy()
	request := admission.NewAttributesRecord(
		pod, nil, corev1.SchemeGroupVersion.WithKind("Pod"), namespace, pod.Name, corev1.SchemeGroupVersion.WithResource("pods"),
		"", admission.Create, &metav1.CreateOptions{}, false, &user.DefaultInfo{Name: "test"},
	)
	err := s.plugin.Admit(t.Context(), request, admission.NewObjectInterfacesFromScheme(scheme.Scheme))
	return pod, err
}

// decodePolicy refuses unknown fields, and fills in what the API server would.
func decodePolicy(t *testing.T, text string) []runtime.Object {
	t.Helper()
	decode := func(document string, into runtime.Object) {
		if err := yaml.UnmarshalStrict([]byte(document), into); err != nil {
			t.Fatal(err)
		}
		if got := into.GetObjectKind().GroupVersionKind().GroupVersion(); got != registrationv1.SchemeGroupVersion {
			t.Fatalf("a document is of %s", got)
		}
	}
	documents := strings.Split(text, "\n---\n")
	policy := new(registrationv1.MutatingAdmissionPolicy)
	decode(documents[0], policy)
	fillInMatchDefaults(policy.Spec.MatchConstraints)
	objects := []runtime.Object{policy}
	for _, document := range documents[1:] {
		binding := new(registrationv1.MutatingAdmissionPolicyBinding)
		decode(document, binding)
		fillInMatchDefaults(binding.Spec.MatchResources)
		objects = append(objects, binding)
	}
	return objects
}

func fillInMatchDefaults(match *registrationv1.MatchResources) {
	if match.MatchPolicy == nil {
		match.MatchPolicy = new(registrationv1.Equivalent)
	}
	if match.NamespaceSelector == nil {
		match.NamespaceSelector = new(metav1.LabelSelector)
	}
	if match.ObjectSelector == nil {
		match.ObjectSelector = new(metav1.LabelSelector)
	}
}

// decodePod also gives each request that is missing its limit, as the API server
// does before admission.
func decodePod(podJSON string) *corev1.Pod {
	pod := new(corev1.Pod)
	must(0, yaml.UnmarshalStrict([]byte(podJSON), pod))
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			fillInRequests(&containers[i].Resources)
		}
	}
	return pod
}

func fillInRequests(resources *corev1.ResourceRequirements) {
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	for name, limit := range resources.Limits {
		if _, isRequested := resources.Requests[name]; !isRequested {
			resources.Requests[name] = limit
		}
	}
}

// clientWithSchemas is a fake client that serves the schemas of the built-in
// kinds, without which the plugin patches nothing.
type clientWithSchemas struct{ *fake.Clientset }

func (c clientWithSchemas) Discovery() discovery.DiscoveryInterface {
	return discoveryWithSchemas{c.Clientset.Discovery()}
}

type discoveryWithSchemas struct{ discovery.DiscoveryInterface }

func (discoveryWithSchemas) OpenAPIV3() openapi.Client { return openapitest.NewEmbeddedFileClient() }
