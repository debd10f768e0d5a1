package webhook

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/trustbundle/installer/trustbundle"
)

type metrics struct {
	registry       *prometheus.Registry
	requests       *prometheus.CounterVec
	latency        prometheus.Histogram
	refusedUpdates *prometheus.CounterVec
	pins, caExpiry *prometheus.GaugeVec
	servingExpiry  prometheus.Gauge
}

func newMetrics() *metrics {
	const prefix = "trustbundle_webhook_"
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(registry)
	m := &metrics{
		registry: registry,
		requests: auto.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "requests_total", Help: "Admission requests, by what became of them and why.",
		}, []string{"outcome", "reason"}),
		latency: auto.NewHistogram(prometheus.HistogramOpts{
			Name:    prefix + "request_duration_seconds",
			Help:    "Time to read and decide a request.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 9),
		}),
		refusedUpdates: auto.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "refused_updates_total", Help: "Changes of a file that were not taken.",
		}, []string{"file"}),
		pins: auto.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "pin_info", Help: "The pins that new Pods get.",
		}, []string{"pin"}),
		caExpiry: auto.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "ca_expiry_timestamp_seconds", Help: "When each private CA expires.",
		}, []string{"subject", "fingerprint"}),
		servingExpiry: auto.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "serving_certificate_expiry_timestamp_seconds", Help: "When the webhook's own certificate expires.",
		}),
	}
	// An alert sees a counter rise only if it was there before.
	for _, res := range []result{invalidPod, badRequest} {
		m.requests.WithLabelValues(string(res.outcome), res.reason)
	}
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) observe(res result, start time.Time) {
	m.requests.WithLabelValues(string(res.outcome), res.reason).Inc()
	m.latency.Observe(time.Since(start).Seconds())
}

func (m *metrics) setTrust(bundle trustbundle.Bundle, pins []trustbundle.BundleFingerprint) {
	m.pins.Reset()
	for _, pin := range pins {
		m.pins.WithLabelValues(pin.String()).Set(1)
	}
	m.caExpiry.Reset()
	for c := range bundle.All() {
		m.caExpiry.WithLabelValues(c.Subject(), c.Fingerprint().String()).Set(float64(c.NotAfter().Unix()))
	}
}
