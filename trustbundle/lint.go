package trustbundle

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/clientfit"
	"github.com/trustbundle/installer/internal/message/printable"
)

const (
	expiringSoon = 30 * 24 * time.Hour
	// maxPerCode keeps the warnings from outgrowing the input many times over.
	maxPerCode = 2000
)

// Warnings returns the reasons for which a client might not trust a server
// through this bundle at the time now. They include what decoding left out and
// what [Bundle.CertPool] cannot hold. Past 2,000 of one code, a last warning
// counts the rest.
func (b Bundle) Warnings(now time.Time) []Warning {
	warnings := b.lint(now, b)
	for _, s := range b.skipped {
		warnings = append(warnings, Warning{WarnSkipped, printable.String(strings.TrimPrefix(s.Source+": "+s.Reason, ": "))})
	}
	return warnings
}

// lint is Warnings for a bundle that will be installed as a part of whole.
func (b Bundle) lint(now time.Time, whole Bundle) []Warning {
	l := linter{now: now, whole: whole, counts: map[WarningCode]int{}}
	for c := range b.All() { // first, since these cost the most
		l.checkWholeBundleLoads(c)
	}
	l.warnings = append(l.warnings, b.notes...)
	for c := range b.All() {
		f := c.fields()
		p := f.Profile()
		l.checkDates(c, f)
		if faults := clientfit.Go.LoadFaults(f); len(faults) > 0 {
			l.warn(WarnRefusedByGo, c, "is installed, but Go clients will ignore it ("+faults.String()+")")
		}
		if !p.CA {
			l.warn(WarnNotCA, c, "is not a CA and can vouch for no other certificate; give the CA that issued it")
			continue
		}
		if faults := clientfit.StrictCAFaults(f); len(faults) > 0 {
			l.warn(WarnRefusedByOpenSSL, c, "is refused by strict OpenSSL, as in Python 3.13: "+faults.String())
		}
		if !p.SelfIssued && !l.hasIssuer(f, p) {
			l.warn(WarnMissingRoot, c, fmt.Sprintf(
				`is an intermediate, and OpenSSL needs its root too; add its issuer "%s"%s`, f.Issuer, keyIDNote(p.AuthorityKeyID)))
		}
		if b.Len() > 1 {
			l.checkTwins(c, f, p)
		}
	}
	return l.finish()
}

// lintAsPublicRoots returns only the warnings that cost a client every other certificate too.
func (b Bundle) lintAsPublicRoots() []Warning {
	l := linter{counts: map[WarningCode]int{}}
	for c := range b.All() {
		l.checkWholeBundleLoads(c)
	}
	return l.finish()
}

func (l *linter) finish() []Warning {
	for _, code := range l.overflowed {
		rest := printable.Count(l.counts[code]-maxPerCode, "more certificate")
		l.warnings = append(l.warnings, Warning{code, "the same holds for " + rest})
	}
	return l.warnings
}

type linter struct {
	now        time.Time
	whole      Bundle
	warnings   []Warning
	counts     map[WarningCode]int
	overflowed []WarningCode

	issuers map[identity]bool // of whole; built when the first intermediate needs it
	// The first CA seen with each subject, and the latest with each subject and key id.
	bySubject map[string]Certificate
	byKeyID   map[identity]Certificate
}

// An identity is what a certificate's issuer is looked up by.
type identity struct {
	subject  string // canonical
	keyID    string
	anyKeyID bool
}

func (l *linter) warn(code WarningCode, c Certificate, problem string) {
	l.counts[code]++
	switch {
	case l.counts[code] <= maxPerCode:
		l.warnings = append(l.warnings, Warning{code, c.describe() + " " + problem})
	case l.counts[code] == maxPerCode+1:
		l.overflowed = append(l.overflowed, code)
	}
}

func (l *linter) checkWholeBundleLoads(c Certificate) {
	f := c.fields()
	if faults := clientfit.GnuTLS.LoadFaults(f); len(faults) > 0 {
		l.warn(
			WarnRefusedByGnuTLS,
			c,
			"is refused by GnuTLS, as in git and wget, which then loses the whole bundle: "+faults.String(),
		)
	}
	if faults := clientfit.Rustls.LoadFaults(f); len(faults) > 0 {
		l.warn(
			WarnRefusedByRustls,
			c,
			"is refused by rustls, as in NVCF's worker, which then loses the whole bundle: "+faults.String(),
		)
	}
}

func (l *linter) checkDates(c Certificate, f certfields.Fields) {
	switch {
	case l.now.After(f.NotAfter):
		l.warn(WarnExpired, c, "expired on "+f.NotAfter.Format(time.DateOnly))
	case l.now.Before(f.NotBefore):
		l.warn(WarnNotYetValid, c, "is not valid until "+f.NotBefore.Format(time.RFC3339)+"; check the clock")
	case f.NotAfter.Sub(l.now) <= expiringSoon:
		l.warn(WarnExpiringSoon, c, "expires on "+f.NotAfter.Format(time.DateOnly)+", within 30 days")
	}
}

// hasIssuer matches as OpenSSL does: by name, and by key id where both sides
// have one.
func (l *linter) hasIssuer(f certfields.Fields, p certfields.Profile) bool {
	if l.issuers == nil {
		l.issuers = map[identity]bool{}
		for c := range l.whole.All() {
			f := c.fields()
			if p := f.Profile(); p.CA {
				subject := string(f.Subject.Canonical())
				l.issuers[identity{subject: subject, keyID: string(p.KeyID)}] = true
				l.issuers[identity{subject: subject, anyKeyID: true}] = true
			}
		}
	}
	issuer := string(f.Issuer.Canonical())
	return l.issuers[identity{subject: issuer}] ||
		l.issuers[identity{subject: issuer, keyID: string(p.AuthorityKeyID), anyKeyID: len(p.AuthorityKeyID) == 0}]
}

func keyIDNote(id []byte) string {
	if len(id) == 0 {
		return ""
	}
	return fmt.Sprintf(" (key id %.32x)", id)
}

// checkTwins looks for an earlier CA with this subject and another key, where
// key ids do not tell the two apart. OpenSSL tries only one of such a pair.
func (l *linter) checkTwins(c Certificate, f certfields.Fields, p certfields.Profile) {
	if l.bySubject == nil {
		l.bySubject, l.byKeyID = map[string]Certificate{}, map[identity]Certificate{}
	}
	subject := string(f.Subject.Canonical())
	first, seen := l.bySubject[subject]
	if !seen {
		l.bySubject[subject] = c
		return
	}
	id := identity{subject: subject, keyID: string(p.KeyID)}
	for _, other := range []Certificate{first, l.byKeyID[id], l.byKeyID[identity{subject: subject}]} {
		if other.der == nil {
			continue
		}
		twin := other.fields()
		twinID := twin.Profile().KeyID
		idsTellThemApart := len(twinID) > 0 && len(p.KeyID) > 0 && !bytes.Equal(twinID, p.KeyID)
		if !bytes.Equal(twin.PublicKey, f.PublicKey) && !idsTellThemApart {
			l.warn(
				WarnAmbiguousSubject,
				c,
				"shares its subject with a CA that has another key, and no key id tells them apart; OpenSSL tries only one",
			)
			break
		}
	}
	l.byKeyID[id] = c
}
