// Command client shakes hands with the server at HOST:PORT. It trusts what Go
// trusts by default, or with -stargate only what NVCF's worker would.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"log"
	"os"
)

func main() {
	stargate := flag.Bool("stargate", false, "trust only the file in STARGATE_TLS_CERT_PATH")
	flag.Parse()
	dialer := tls.Dialer{Config: &tls.Config{}}
	if *stargate {
		roots, err := os.ReadFile(os.Getenv("STARGATE_TLS_CERT_PATH"))
		if err != nil {
			log.Fatal(err)
		}
		dialer.Config.RootCAs = x509.NewCertPool()
		dialer.Config.RootCAs.AppendCertsFromPEM(roots)
	}
	if _, err := dialer.DialContext(context.Background(), "tcp", flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("connected")
}
