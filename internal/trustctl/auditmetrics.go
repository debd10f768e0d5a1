package trustctl

import (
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
	expiry := gauge("ca_expiry_timestamp_seconds", "When each private CA that a workload trusts expires.", "subject", "fingerprint")
	for _, row := range found.rows {
		for _, ca := range row.CAs {
			expiry.WithLabelValues(strings.ToValidUTF8(ca.Subject, "?"), ca.Fingerprint.String()).Set(float64(ca.NotAfter.Unix()))
		}
	}
	gauge("unseen", "How many kinds of thing the audit could not see.").WithLabelValues().Set(float64(len(found.unseen)))

	families, err := registry.Gather()
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(a.out, family) // The writer keeps its error.
	}
	return err
}
