package webhook_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trustbundle/installer/internal/kube/webhook"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type fixture struct {
	*testing.T
	volume, url string
	issuer      *testca.Cert // of the serving certificate
	stop        context.CancelFunc
	ended       chan error
}

func (f *fixture) project(ca string, serving *testca.Cert) {
	testca.Project(f, f.volume, map[string]string{"ca.pem": ca, "tls.crt": serving.PEM(), "tls.key": serving.KeyPEM()})
}

func start(t *testing.T, ca string, drain time.Duration) *fixture {
	f := &fixture{T: t, volume: t.TempDir(), issuer: testca.Root("Serving"), ended: make(chan error, 1)}
	f.project(ca, f.issuer.Leaf())
	paths := []string{filepath.Join(f.volume, "ca.pem")}
	server := must(webhook.New(t.Context(), webhook.Options{
		Config: inject.Config{Inline: true, AllContainers: true, Image: "ours:2"}, CAPaths: paths,
		LoadCAs: func(read trustbundle.ReadFunc) (trustbundle.Loaded, error) {
			return trustbundle.Loader{Read: read}.Load(paths...)
		},
		CertFile: filepath.Join(f.volume, "tls.crt"), KeyFile: filepath.Join(f.volume, "tls.key"),
		SkipNamespaces: []string{"own"}, AllNamespaces: true,
		Interval: 5 * time.Millisecond, Drain: drain, Log: slog.New(slog.DiscardHandler),
	}))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	f.url, f.stop = "https://"+listener.Addr().String(), stop
	go func() { f.ended <- server.Serve(ctx, listener) }()
	t.Cleanup(func() {
		if err := <-f.ended; err != nil {
			t.Error(err)
		}
	})
	return f
}

// call returns the status and the body, or an error's text.
func (f *fixture) call(method, path, body string) string {
	roots := must(trustbundle.Parse([]byte(f.issuer.PEM()))).CertPool()
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(must(http.NewRequestWithContext(f.Context(), method, f.url+path,
		strings.NewReader(body))))
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text))
}

const plainPod = `{"spec": {"containers": [{"name": "app", "image": "app", "env": [{"name": "SSL_CERT_FILE", "value": "/own"}]}]}}`

func review(operation, namespace, object string) string {
	return fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"request": {"uid": "7", "kind": {"kind": "Pod"}, "operation": %q, "namespace": %q, "object": %s}}`,
		operation, namespace, object)
}

func (f *fixture) patch() string {
	var answer struct{ Response struct{ Patch []byte } }
	_ = json.Unmarshal(
		[]byte(strings.TrimPrefix(f.call(http.MethodPost, "/mutate", review("CREATE", "team", plainPod)), "200")),
		&answer,
	)
	return string(answer.Response.Patch)
}

func pinOf(pem string) string { return must(trustbundle.Parse([]byte(pem))).Fingerprint().String() }

func TestAnswers(t *testing.T) {
	f := start(t, testca.Root("CA").PEM(), 0)
	const untouched = `"response":{"uid":"7","allowed":true}}`
	changed := func(from, to string) string { return strings.Replace(review("CREATE", "team", plainPod), from, to, 1) }
	tests := []struct{ name, body, want string }{
		{"a new Pod", review("CREATE", "team", plainPod), `"allowed":true,"patchType":"JSONPatch","patch":"`},
		{"a Pod with a warning", review("CREATE", "team", plainPod), `"warnings":["trustbundle: variable-kept: `},
		{"an update", review("UPDATE", "team", plainPod), untouched},
		{"another kind", changed(`"kind": "Pod"`, `"kind": "Service"`), untouched},
		{"a Pod of another group", changed(`"kind": "Pod"`, `"group": "metrics.k8s.io", "kind": "Pod"`), untouched},
		{"a part of a Pod", changed(`"uid"`, `"subResource": "binding", "uid"`), untouched},
		{"a Pod with no container to serve", review("CREATE", "team", `{"spec": {}}`), untouched},
		{"kube-system", review("CREATE", "kube-system", plainPod), untouched},
		{"a namespace to skip", review("CREATE", "own", plainPod), untouched},
		{"a system-critical Pod", changed(`"containers"`, `"priorityClassName": "system-node-critical", "containers"`), untouched},
		{
			"an invalid Pod",
			review("CREATE", "team", `{"spec": 1}`),
			`"allowed":false,"status":{"code":400,"message":"not a valid Pod`,
		},
		{"no review", `{"kind": "Pod"}`, "400 the body is not an AdmissionReview"},
		{"a review of another version", changed("/v1", "/v1beta1"), "400 the body is not an AdmissionReview"},
		{"another kind of review", changed("AdmissionReview", "TokenReview"), "400 the body is not an AdmissionReview"},
		{"no request", changed(`"request"`, `"other"`), "400 the AdmissionReview has no request.uid"},
		{"no uid", changed(`"uid"`, `"other"`), "400 the AdmissionReview has no request.uid"},
		{"no JSON", "{", "400 the body is not an AdmissionReview in JSON"},
		{"too much", strings.Repeat(" ", 7<<20+1), "413 "},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := f.call(http.MethodPost, "/mutate", test.body); !strings.Contains(got, test.want) {
				t.Errorf("got %.300s, want %s", got, test.want)
			}
		})
	}

	metrics := f.call(http.MethodGet, "/metrics", "")
	for _, want := range []string{
		`requests_total{outcome="skipped",reason="namespace"} 2`, `requests_total{outcome="wired",reason="unwired"} 2`,
		fmt.Sprint("request_duration_seconds_count ", len(tests)), `subject="CN=CA"}`, "serving_certificate_expiry_timestamp_seconds 1",
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("no %s in\n%s", want, metrics)
		}
	}
}

func TestItFollowsItsFilesAndKeepsTheLastGoodOnes(t *testing.T) {
	next := testca.Root("Next").PEM()
	f := start(t, testca.Root("Old").PEM(), 0)
	f.issuer = testca.Root("Renewed")
	f.project(next, f.issuer.Leaf())
	testca.Eventually(t, "the new CA and certificate", func() bool { return strings.Contains(f.patch(), pinOf(next)) })

	f.project(next[:99], f.issuer.Leaf(testca.Valid(-2*time.Hour, -time.Hour)))
	testca.Eventually(t, "two refusals", func() bool {
		metrics := f.call(http.MethodGet, "/metrics", "")
		hasRefusedBoth := strings.Contains(metrics, `{file="ca"} 1`) && strings.Contains(metrics, `{file="certificate"} 1`)
		return hasRefusedBoth && strings.Count(metrics, "pin_info{") == 1
	})
	if !strings.Contains(f.patch(), pinOf(next)) {
		t.Error("the last good CA is not in use")
	}
}

func TestItAnswersWhileItDrains(t *testing.T) {
	f := start(t, testca.Root("CA").PEM(), 2*time.Second)
	f.stop()
	testca.Eventually(t, "it to be unready", func() bool {
		return strings.HasPrefix(f.call(http.MethodGet, "/readyz", ""), "503")
	})
	if f.patch() == "" {
		t.Error("no answer")
	}
}
