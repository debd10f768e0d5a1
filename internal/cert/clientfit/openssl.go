package clientfit

import "github.com/trustbundle/installer/internal/cert/certfields"

// StrictCAFaults says why "openssl verify -x509_strict" refuses a chain with
// this CA in it.
func StrictCAFaults(f certfields.Fields) Faults {
	if f.Version < 3 {
		return Faults{"it is not an X.509 version 3 certificate"}
	}
	var faults Faults
	p := f.Profile()
	faults.addIf(!p.HasKeyUsage, "it has no key usage extension")
	faults.addIf(!p.CriticalConstraints, "its basic constraints are not marked critical")
	faults.addIf(len(p.KeyID) == 0, "it has no subject key identifier")
	faults.addIf(!p.SelfIssued && len(p.AuthorityKeyID) == 0, "it has no authority key identifier")
	faults.addIf(len(f.Subject) == 0, "its subject is empty")
	for e := range f.Extensions() {
		faults.addIf(e.Critical && string(e.OID) == certfields.OIDSubjectKeyID, "its subject key identifier is marked critical")
		faults.addIf(e.Critical && string(e.OID) == certfields.OIDAuthorityKeyID, "its authority key identifier is marked critical")
	}
	return faults
}
