package trustbundle

// A Warning is something that is allowed but is likely to be a mistake.
type Warning struct {
	Code    WarningCode `json:"code"`
	Message string      `json:"message"` // one line, safe to print
}

// String returns the code and the message.
func (w Warning) String() string { return string(w.Code) + ": " + w.Message }

// A WarningCode is the stable name of a kind of [Warning].
type WarningCode string

// Warnings about a bundle, from [Bundle.Warnings] and [Install].
const (
	WarnExpired          WarningCode = "expired"
	WarnNotYetValid      WarningCode = "not-yet-valid"
	WarnExpiringSoon     WarningCode = "expiring-soon" // within 30 days
	WarnNotCA            WarningCode = "not-a-ca"      // it may not sign certificates
	WarnMissingRoot      WarningCode = "missing-root"  // an intermediate whose issuer is absent
	WarnRefusedByGo      WarningCode = "refused-by-go" // crypto/x509 cannot parse it
	WarnRefusedByOpenSSL WarningCode = "refused-by-strict-openssl"
	WarnAmbiguousSubject WarningCode = "ambiguous-subject" // two keys that clients cannot tell apart
	WarnNotForServers    WarningCode = "not-for-servers"   // left out for its trust settings
	WarnExtraText        WarningCode = "extra-text"        // commentary other than # lines
	WarnKeystoreChecksum WarningCode = "keystore-checksum" // a JKS does not fit the password that was given
	// These two are given for system roots too: one certificate that such a client
	// cannot load costs it the whole bundle.
	WarnRefusedByGnuTLS WarningCode = "refused-by-gnutls"
	WarnRefusedByRustls WarningCode = "refused-by-rustls"
	// WarnSkipped is for a bundle from [Load] or [Parse]. A [Loader] and a [Report]
	// list the same as [Skipped].
	WarnSkipped WarningCode = "skipped"
)

// Warnings about a run of [Install].
const (
	WarnUnpinned          WarningCode = "unpinned"
	WarnNoSystemBundle    WarningCode = "no-system-bundle"   // it is missing or empty
	WarnInPlace           WarningCode = "in-place"           // the output is also the system bundle
	WarnRefusedByJava     WarningCode = "refused-by-java"    // left out of the Java store
	WarnDistrustUnmatched WarningCode = "distrust-unmatched" // no such certificate to leave out
)

// Warnings about an image, with [Options.AddTo].
const (
	WarnUnreached WarningCode = "store-unreached"
	WarnOddStore  WarningCode = "odd-store" // something of the image's own is damaged or cannot be copied
)

// Warnings about [Report.Variables].
const (
	WarnVariableKept WarningCode = "variable-kept" // its clients may not see the private CAs
	WarnUnusablePath WarningCode = "unusable-path" // its clients cannot take the output's path
)

func (c WarningCode) aboutDates() bool {
	return c == WarnExpired || c == WarnNotYetValid || c == WarnExpiringSoon
}
