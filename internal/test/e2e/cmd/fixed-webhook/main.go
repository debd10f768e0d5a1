// Command fixed-webhook is the baseline for admission: it answers at once with the
// same patch, or with none for a Pod that has annotations from an earlier call.
//
//	fixed-webhook ADDR CERT KEY PATCH
package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	patch := base64.StdEncoding.EncodeToString([]byte(os.Args[4]))
	answer := func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID    string
				Object struct {
					Metadata struct{ Annotations *struct{} }
				}
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		change := `,"patchType":"JSONPatch","patch":"` + patch + `"`
		if review.Request.Object.Metadata.Annotations != nil {
			change = ""
		}
		_, _ = fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":true%s}}`, review.Request.UID, change)
	}
	server := &http.Server{Addr: os.Args[1], Handler: http.HandlerFunc(answer), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServeTLS(os.Args[2], os.Args[3]))
}
