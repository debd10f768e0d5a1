package integration

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
)

// A webhook is a running "trustctl webhook".
type webhook struct {
	sh        shell
	url       string
	transport *http.Transport
}

// serveWebhook runs a command until the test ends. Its certificate must be for
// serverName, from issuerPEM.
func serveWebhook(sh shell, issuerPEM, serverName string, command []string) webhook {
	sh.Helper()
	const addressPattern = `127\.0\.0\.1:[1-9]\d*`
	const log = "webhook.log"
	sh.Start(log, append(command, "--listen=127.0.0.1:0")...)
	address := regexp.MustCompile(addressPattern).FindString(sh.AwaitOutput(addressPattern, "cat", log))

	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: bundleOf(issuerPEM).CertPool(), ServerName: serverName}}
	sh.Cleanup(transport.CloseIdleConnections)
	return webhook{sh: sh, url: "https://" + address + "/mutate", transport: transport}
}

// review returns the answer for a Pod that is being created.
func (w webhook) review(podJSON string) *admissionv1.AdmissionResponse {
	w.sh.Helper()
	body := fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"request": {"uid": "1", "kind": {"kind": "Pod"}, "operation": "CREATE", "namespace": "team", "object": %s}}`, podJSON)
	response, err := w.transport.RoundTrip(must(http.NewRequestWithContext(w.sh.Context(), http.MethodPost, w.url,
		strings.NewReader(body))))
	w.sh.Check(err)
	defer func() { _ = response.Body.Close() }()

	var review admissionv1.AdmissionReview
	w.sh.Check(json.NewDecoder(response.Body).Decode(&review))
	return review.Response
}
