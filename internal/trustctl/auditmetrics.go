package trustctl

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
)

func (a *app) printAuditMetrics(found *findings) error {
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{Name: "trustbundle_audit_" + name, Help: help}, labels)
	}
	workloads := gauge("workloads", "Workloads, by their state.", "state")
	counts := found.countStates()
	for _, state := range judge.States() {
		workloads.WithLabelValues(string(state)).Set(float64(counts[state]))
	}
	states := gauge("workload_state", "Each workload that is not current, with its state.", "namespace", "kind", "name", "state")
	optOuts := gauge("opt_outs", "Workloads that have opted out, by the kind of opt-out.", "opt_out")
	for _, kind := range judge.OptOutKinds() {
		optOuts.WithLabelValues(string(kind))
	}
	for _, row := range found.rows {
		if row.State != judge.Current {
			states.WithLabelValues(asLabel(row.Namespace), asLabel(row.Kind), asLabel(row.Name), string(row.State)).Set(1)
		}
		for _, optOut := range slices.CompactFunc(slices.Clone(row.OptOuts), func(a, b judge.OptOut) bool { return a.Kind == b.Kind }) {
			optOuts.WithLabelValues(string(optOut.Kind)).Inc()
		}
	}
	expiry := gauge("ca_expiry_timestamp_seconds", "When each private CA that a workload trusts expires.", "subject", "fingerprint")
	for _, row := range found.rows {
		for _, ca := range row.CAs {
			expiry.WithLabelValues(asLabel(ca.Subject), ca.Fingerprint.String()).Set(float64(ca.NotAfter.Unix()))
		}
	}
	gauge("unseen", "How many kinds of thing the audit could not see.").WithLabelValues().Set(float64(len(found.unseen)))

	families, err := registry.Gather()
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(a.out, family) // The writer keeps its error.
	}
	return err
}

func asLabel(text string) string { return strings.ToValidUTF8(text, "?") }
