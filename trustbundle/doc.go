// Package trustbundle makes a container trust a private CA. It reads CA files,
// checks them against a pin, merges them with the system's roots and writes the
// result atomically.
//
// A [Bundle] is an immutable set of certificates. Input is decoded into that
// set, the pin is checked on it, and every output is encoded from it. No input
// byte is copied to an output, so nothing gets trusted that the pin does not
// cover, and the same set always gives the same bytes.
//
// The package never prints, logs or exits.
//
// # Installing a bundle
//
// [Install] does all that the nvcf-trust-bundle-install command does, and
// returns a [Report]. It writes one file, or with [Options.OutputDir] a whole
// trust store for OpenSSL, Java and the rest. If it fails, the old output stands.
//
// # Trusting a CA in this process
//
// [Load] reads files and directories, and [Parse] reads bytes. Both take PEM,
// DER, PKCS#7 and keystores as people really save them, and refuse whatever they
// cannot account for. A [Loader] also takes a password, and returns what it left
// out. [Merge] joins bundles, and [Bundle.CertPool] gives the roots for
// a tls.Config. To follow a CA as it is rotated, use package
// [github.com/trustbundle/installer/trustbundle/reload].
//
// # Pinning
//
// [Bundle.Fingerprint] names a set, whatever its order, repeats or encoding.
// Compute it where the CA is known to be right, and pass it in [Options.Pins]
// where the CA is used.
//
// # Handling failures
//
// Use [errors.As] for a [*ParseError], which has the file and line, or a
// [*MismatchError], which has the fingerprints. Use [errors.Is] for the causes
// of I/O errors, such as [io/fs.ErrNotExist]. A bundle that is valid but
// unlikely to work is no error: see [Bundle.Warnings].
//
// # Compatibility
//
// A program written against this package keeps compiling and working in every
// later release. Fingerprints, warning codes and the JSON form of a Report do
// not change, though structs may gain fields and there may be new codes. The
// wording of messages is not part of that promise.
package trustbundle
