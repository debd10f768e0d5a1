package rootfs

import (
	"fmt"

	"github.com/trustbundle/installer/internal/cert/pbe"
)

// A Budget bounds the work on one image. Below its limits, time and memory are linear.
type Budget struct {
	// Entries and Depth bound each walk. Depth bounds every other path too.
	Entries int64
	Depth   int
	// Lookups bounds the steps along paths, and the names that are listed outside a walk.
	Lookups int
	// BytesRead bounds the reading of stores, and BytesSearched that of the files in a walk.
	BytesRead, BytesSearched int64
	// BytesCopied bounds all the copies of one overlay, which a Pod keeps in memory.
	BytesCopied int64
	// Certificates bounds those in all stores together.
	Certificates int
	// KeyRounds bounds the hashing that opens keystores.
	KeyRounds int
}

// UsualBudget returns the limits that apply unless a test chooses others.
func UsualBudget() Budget {
	return Budget{
		Entries:       5_000_000, // The largest images for machine learning have a tenth of that.
		Depth:         200,
		Lookups:       400_000,   // Debian takes some 5,000.
		BytesRead:     256 << 20, // That is 900 copies of the public roots.
		BytesSearched: 64 << 30,
		BytesCopied:   24 << 20, // A distribution's stores take less than 3 MiB.
		Certificates:  150_000,
		KeyRounds:     1_500_000, // A keystore of keytool's takes 20,000 to 300,000.
	}
}

// A meter holds what has been spent of a budget.
type meter struct {
	Budget
	lookups, certificates int
	bytesRead             int64
	// keyRounds starts so high that the reader of keystores stops where the budget ends.
	keyRounds int
	// refusal is the last limit that was met, and has not been asked for since.
	refusal error
}

func newMeter(budget Budget) *meter {
	if budget == (Budget{}) {
		budget = UsualBudget()
	}
	return &meter{Budget: budget, keyRounds: pbe.MaxRounds - budget.KeyRounds}
}

func (m *meter) refuse(limit string) error {
	m.refusal = fmt.Errorf("%w: %s", ErrOverBudget, limit)
	return m.refusal
}

func (m *meter) spendLookups(n int) error {
	if m.lookups += n; m.lookups > m.Lookups {
		return m.refuse(fmt.Sprintf("its stores take more than %d names to find", m.Lookups))
	}
	return nil
}

func (m *meter) spendBytes(n int64) error {
	if m.bytesRead+n > m.BytesRead {
		return m.refuse(fmt.Sprintf("its stores have more than %d MiB", m.BytesRead>>20))
	}
	m.bytesRead += n
	return nil
}

// Budget returns the limits.
func (f *FS) Budget() Budget { return f.meter.Budget }

// RenewBudget is called between two stages of a run. A later stage reads again what the
// finder could afford, so the run costs a fixed multiple of the budget.
func (f *FS) RenewBudget() { *f.meter = *newMeter(f.meter.Budget) }

// SpendCertificates counts some that were read, and fails once they are too many.
func (f *FS) SpendCertificates(n int) error {
	if f.meter.certificates += n; f.meter.certificates > f.meter.Certificates {
		return f.meter.refuse(fmt.Sprintf("its stores have more than %d certificates", f.meter.Certificates))
	}
	return nil
}

// KeyRounds returns the count of hashing, which the reader of keystores adds to.
func (f *FS) KeyRounds() *int { return &f.meter.keyRounds }

// TakeRefusal returns the last limit that was met since the previous call, or nil. A reader
// that passes over what it cannot read learns from this that it has not seen everything.
func (f *FS) TakeRefusal() error {
	refusal := f.meter.refusal
	f.meter.refusal = nil
	return refusal
}

// LookupsLeft returns an error once no path can be followed any more.
func (f *FS) LookupsLeft() error { return f.meter.spendLookups(0) }
