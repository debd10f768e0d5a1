// Command concatenate is the benchmark's baseline, the least that an installer
// could do: check the private CAs with crypto/x509, append them to the system's
// bytes without looking at those, and rename.
//
//	concatenate SYSTEM ROUTER OUTPUT
package main

import (
	"crypto/x509"
	"encoding/pem"
	"log"
	"os"
)

func main() {
	system, err := os.ReadFile(os.Args[1])
	check(err)
	router, err := os.ReadFile(os.Args[2])
	check(err)
	for block, rest := pem.Decode(router); block != nil; block, rest = pem.Decode(rest) {
		_, err := x509.ParseCertificate(block.Bytes)
		check(err)
	}
	check(os.WriteFile(os.Args[3]+".tmp", append(system, router...), 0o644))
	check(os.Rename(os.Args[3]+".tmp", os.Args[3]))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
