package certfile

import (
	"encoding/base64"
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
	const bytesPerLine = 48
	dst = append(dst, pemHeader...)
	for line := range slices.Chunk(der, bytesPerLine) {
		dst = append(base64.StdEncoding.AppendEncode(dst, line), '\n')
	}
	return append(dst, pemFooter...)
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
