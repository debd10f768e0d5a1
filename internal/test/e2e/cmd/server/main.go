// Command server answers HTTPS on port 8443, with the certificate and the key that
// are in the variable IDENTITY as PEM.
package main

import (
	"crypto/tls"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	identity := []byte(os.Getenv("IDENTITY"))
	certificate, err := tls.X509KeyPair(identity, identity)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{
		Addr:              ":8443",
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: time.Minute,
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}
