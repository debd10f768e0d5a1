package trustbundle

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust"
	"github.com/trustbundle/installer/internal/store/truststore"
)

func (r *Report) addResult(result imagetrust.Result) {
	r.Changed, r.Copies = result.Changed, result.Copies
	for _, o := range result.Stores {
		r.Stores = append(r.Stores, Store{Kind: StoreKind(o.Kind), Path: o.Path, Reached: o.Err == nil, Reason: o.Reason(), InUse: o.InUse})
	}
	for _, a := range result.Assignments {
		r.Variables = append(r.Variables, Variable{
			Name: a.Name, Value: a.Value, ImageValue: a.ImageValue, Replaces: a.Replaces, GaveWay: a.GaveWay, NeededBy: a.NeededBy,
		})
	}
}

func imageWarnings(result imagetrust.Result, opts *Options) (warnings []Warning) {
	warn := func(code WarningCode, message string) {
		warnings = append(warnings, Warning{code, printable.String(message)})
	}
	for _, oddity := range result.Oddities {
		warn(WarnOddStore, oddity)
	}
	for _, a := range result.Assignments {
		if a.GaveWay != "" {
			warn(WarnVariableKept, a.Name+" is kept, so its clients may not see the private CAs: "+a.GaveWay)
		}
		if a.Replaces && opts.isBuild() {
			warn(WarnVariableKept, fmt.Sprintf("%s names a bundle that lacks the private CAs; set it to %s, which has both",
				a.Name, path.Join(truststore.OwnDir, clientenv.VariablesDir, a.Name)))
		}
	}

	// A user who is not root can write none of them, and one line says that.
	var closed []imagetrust.Outcome
	for _, o := range result.Stores {
		switch {
		case o.Err == nil:
		case errors.Is(o.Err, fs.ErrPermission), errors.Is(o.Err, syscall.EROFS):
			closed = append(closed, o)
		default:
			warn(WarnUnreached, fmt.Sprintf("%s (%s): %s", o.Path, o.Kind, o.Reason()))
		}
	}
	if len(closed) == 0 {
		return warnings
	}
	message := fmt.Sprintf("%s (%s)", closed[0].Path, closed[0].Kind)
	if len(closed) > 1 {
		message += " and " + printable.Count(len(closed)-1, "more store")
	}
	message += ": " + closed[0].Reason()
	if own := result.Stores[len(result.Stores)-1]; opts.FallbackDir != "" && own.Kind == imagetrust.Own && own.Err == nil {
		message += "; variables lead most clients to " + own.Path
	}
	warn(WarnUnreached, message)
	return warnings
}
