// Command server answers HTTPS on port 8443 or on $PORT, with the certificate and the key that
// are in the variable IDENTITY as PEM.
package main

import (
	"cmp"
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
		Addr:              ":" + cmp.Or(os.Getenv("PORT"), "8443"),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		Handler:           http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
		ReadHeaderTimeout: time.Minute,
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}
