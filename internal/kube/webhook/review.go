// Package webhook is a mutating admission webhook around [inject.Injector.Plan].
// It keeps no state and never calls the API server.
package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/pod"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// These types are the parts of admission.k8s.io/v1 that are used. The Pod stays
// JSON, so that no field of a newer Kubernetes is lost.

type review struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Request    *request  `json:"request,omitempty"`
	Response   *response `json:"response,omitempty"`
}

type request struct {
	UID  string `json:"uid"`
	Kind struct {
		Group string `json:"group"`
		Kind  string `json:"kind"`
	} `json:"kind"`
	SubResource string          `json:"subResource"`
	Name        string          `json:"name"`
	Namespace   string          `json:"namespace"`
	Operation   string          `json:"operation"`
	Object      json.RawMessage `json:"object"`
}

type response struct {
	UID       string   `json:"uid"`
	Allowed   bool     `json:"allowed"`
	Status    *status  `json:"status,omitempty"`
	PatchType string   `json:"patchType,omitempty"`
	Patch     []byte   `json:"patch,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

type status struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// A result is what became of a request, for the log and the metrics.
type result struct {
	outcome outcome
	reason  string
}

type outcome string

const (
	wired     outcome = "wired"
	unchanged outcome = "unchanged"
	skipped   outcome = "skipped"
	failed    outcome = "error"
)

// The ways to fail.
var (
	badRequest = result{failed, "bad-request"}
	invalidPod = result{failed, "invalid-pod"}
)

func parseReview(body []byte) (review, error) {
	var r review
	if err := json.Unmarshal(body, &r); err != nil {
		return r, fmt.Errorf("the body is not an AdmissionReview in JSON: %w", err)
	}
	switch {
	case r.APIVersion != "admission.k8s.io/v1" || r.Kind != "AdmissionReview":
		return r, errors.New("the body is not an AdmissionReview of admission.k8s.io/v1")
	case r.Request == nil || r.Request.UID == "":
		return r, errors.New("the AdmissionReview has no request.uid")
	}
	return r, nil
}

// admit is the whole decision.
func (o Options) admit(injector *inject.Injector, req *request) (*response, result) {
	answer := &response{UID: req.UID, Allowed: true}
	switch {
	case req.Kind.Group != "" || req.Kind.Kind != "Pod" || req.SubResource != "":
		return answer, result{skipped, "not-a-pod"}
	case req.Operation != "CREATE":
		return answer, result{skipped, "not-a-create"}
	case req.Namespace == "kube-system" || slices.Contains(o.SkipNamespaces, req.Namespace):
		return answer, result{skipped, "namespace"}
	case o.AllNamespaces && isCritical(req.Object):
		return answer, result{skipped, "system-critical"}
	}

	plan, err := injector.Plan(req.Object)
	if err == nil && len(plan.Patch) > 0 {
		answer.PatchType = "JSONPatch"
		answer.Patch, err = json.Marshal(plan.Patch)
	}
	if err != nil {
		return &response{UID: req.UID, Status: &status{http.StatusBadRequest, err.Error()}}, invalidPod
	}
	for _, w := range plan.Warnings {
		answer.Warnings = append(answer.Warnings, "trustbundle: "+w.String())
	}
	switch plan.State {
	case inject.StateSkipped:
		return answer, result{skipped, string(plan.Skipped[0].Reason)}
	case inject.StateCurrent:
		return answer, result{unchanged, string(plan.State)}
	}
	return answer, result{wired, string(plan.State)}
}

func isCritical(podJSON []byte) bool {
	p, err := pod.Decode(podJSON)
	return err == nil && wiring.IsCritical(p)
}
