package certfile

import (
	"encoding/base64"
	"encoding/binary"
	"io"
	"iter"
	"slices"
)

const (
	pemHeader = "-----BEGIN CERTIFICATE-----\n"
	pemFooter = "-----END CERTIFICATE-----\n"
)

// AppendPEM appends der as a bare CERTIFICATE block: 64 columns, LF. The bytes
// are those of encoding/pem, without its layers of writers.
func AppendPEM(dst, der []byte) []byte {
	const bytesPerLine, overread = 48, 2
	dst = append(dst, pemHeader...)
	for ; len(der) >= bytesPerLine+overread; der = der[bytesPerLine:] {
		line := (*[bytesPerLine + overread]byte)(der)
		for i := 0; i < bytesPerLine; i += 6 {
			dst = binary.LittleEndian.AppendUint64(dst, encodeSix(binary.BigEndian.Uint64(line[i:])))
		}
		dst = append(dst, '\n')
	}
	for line := range slices.Chunk(der, bytesPerLine) {
		dst = append(base64.StdEncoding.AppendEncode(dst, line), '\n')
	}
	return append(dst, pemFooter...)
}

// encodeSix returns the base64 of the six high bytes of x, first digit lowest.
// It works on all eight digits at once, because the standard encoder, which
// takes one at a time, would be the installer's largest single cost.
func encodeSix(x uint64) uint64 {
	const each = 0x0101010101010101
	x = x>>40 | x<<16&(0xffffff<<32)
	x = x>>12&0x00000fff00000fff | x<<16&0x0fff00000fff0000
	x = x>>6&0x003f003f003f003f | x<<8&0x3f003f003f003f00
	atLeast := func(n uint64) uint64 { return (x + (128-n)*each) >> 7 & each }
	// The alphabet is five runs of ASCII; each term steps from one to the next.
	return x + 'A'*each + atLeast(26)*('a'-'Z'-1) - atLeast(52)*('z'+1-'0') - atLeast(62)*('9'+1-'+') + atLeast(63)*('/'-'+'-1)
}

// WritePEM writes certificates through one small buffer.
func WritePEM(w io.Writer, certificates iter.Seq[[]byte]) error {
	const flushAt = 28 << 10
	buf := make([]byte, 0, flushAt+4<<10)
	for der := range certificates {
		if len(buf) >= flushAt {
			if _, err := w.Write(buf); err != nil {
				return err
			}
			buf = buf[:0]
		}
		buf = AppendPEM(buf, der)
	}
	_, err := w.Write(buf)
	return err
}
