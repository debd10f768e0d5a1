package installcmd

import (
	"errors"
	"strings"

	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/imagetrust/overlay"
	"github.com/trustbundle/installer/trustbundle"
)

// fixFor returns the hint for an error, in terms of flags where one helps.
func fixFor(err error) string {
	for _, known := range []struct {
		cause error
		fix   string
	}{
		{atomicfs.ErrIsDirectory, "name a file in it, or use --output-dir for a whole trust store"},
		{atomicfs.ErrIsSpecial, "name a regular file, or use --output-bundle - for stdout"},
		{atomicfs.ErrInTree, "update the store with --output-dir, or write the bundle to another directory"},
		{atomicfs.ErrNoLocks, "use a local volume such as an emptyDir, or --output-bundle"},
		{atomicfs.ErrForeign, "move that file away, or use an empty directory; to trust it, pass it with --trust-bundle"},
		{trustbundle.ErrStrict, "mend what the warnings name, or run without --strict"},
		{trustbundle.ErrUnloadable, "issue that CA again, or name the clients that matter with --for-client; openssl takes every CA"},
		{trustbundle.ErrNoPlaceForStore, hint.Of(err)},
		{trustbundle.ErrUnreached, "run it as a user who can write that store, such as root; or mend the store; or leave it out with --without-dir"},
		{trustbundle.ErrNotUndone, "run it as the user who added the CAs; or mend or delete that file; or accept it with --without-dir FILE"},
		{trustbundle.ErrPassword, "put its password in a file, and name that with --password-file"},
	} {
		if errors.Is(err, known.cause) {
			return known.fix
		}
	}
	return hint.Of(err)
}

// nameFlags rewords the warnings that a flag would mend.
func nameFlags(warnings []trustbundle.Warning) {
	for i, w := range warnings {
		if w.Code == trustbundle.WarnUnpinned {
			warnings[i].Message = strings.Replace(w.Message, "sha256:", "--expected-fingerprint sha256:", 1)
		}
		if strings.HasSuffix(w.Message, overlay.ErrNoSlot.Error()) {
			warnings[i].Message += "; raise --slots"
		}
	}
}
