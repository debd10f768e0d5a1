package e2e

import (
	"encoding/json"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/trustbundle/installer/internal/test/testca"
)

// alertCases gives promtool one series at a time. Its clock starts at zero, and 40 days are 3456000 seconds.
const alertCases = `rule_files: [rules.json]
tests:
  - interval: 1m
    input_series:
      - {series: 'trustbundle_webhook_ca_expiry_timestamp_seconds{namespace="home", service="trustbundle-injector"}', values: 3456000+0x9}
      - {series: 'trustbundle_webhook_ca_expiry_timestamp_seconds{namespace="other", service="trustbundle-injector"}', values: 60+0x9}
      - {series: 'trustbundle_webhook_refused_updates_total{namespace="home", service="trustbundle-injector"}', values: 0+0x9}
      - {series: 'trustbundle_webhook_requests_total{namespace="home", service="trustbundle-injector", outcome="wired"}', values: 0+1x9}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}
  - interval: 1m
    input_series:
      - {series: 'trustbundle_webhook_ca_expiry_timestamp_seconds{namespace="home", service="trustbundle-injector"}', values: 86400+0x9}
      - {series: 'trustbundle_webhook_serving_certificate_expiry_timestamp_seconds{namespace="home", service="trustbundle-injector"}', values: 86400+0x9}
      - {series: 'trustbundle_webhook_refused_updates_total{namespace="home", service="trustbundle-injector"}', values: 0 0 1+0x7}
      - {series: 'trustbundle_webhook_requests_total{namespace="home", service="trustbundle-injector", outcome="error"}', values: 0 0 1+0x7}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 5m, exp_samples: [{labels: '{}', value: 4}]}
`

func TestPromtoolJudgesTheChartsAlerts(t *testing.T) {
	sh := newShell(t)
	sh.Write("ca.pem", testca.Root("Corp").PEM())
	render := func(value string) []byte {
		return []byte(sh.Run("helm", "template", "trustbundle-injector", inRepo(chart), "--namespace=home", "--set-file=ca=ca.pem",
			"--show-only=templates/monitoring.yaml", "--set=monitoring.labels.release=ours,monitoring."+value+"=true"))
	}
	var rule, monitor struct {
		Metadata struct{ Labels map[string]string }
		Spec     json.RawMessage
	}
	sh.Check(yaml.Unmarshal(render("alerts"), &rule))
	sh.Check(yaml.Unmarshal(render("serviceMonitor"), &monitor))

	sh.Run("promtool", "check", "rules", sh.Write("rules.json", string(rule.Spec)))
	sh.Run("promtool", "test", "rules", sh.Write("cases.yaml", alertCases))
	sh.Contains(string(monitor.Spec), `"serverName":"trustbundle-injector.home.svc"`)
	if rule.Metadata.Labels["release"] != "ours" || monitor.Metadata.Labels["release"] != "ours" {
		t.Errorf("Prometheus would not select the labels %v and %v", rule.Metadata.Labels, monitor.Metadata.Labels)
	}
}
