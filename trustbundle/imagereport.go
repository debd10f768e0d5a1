package trustbundle

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	storeplan "github.com/trustbundle/installer/internal/store/imagetrust/plan"
)

// allOutcomes returns those of the image's stores, and then those of ours.
func allOutcomes(result apply.Result) []storeplan.Outcome {
	all := slices.Clone(result.Stores)
	if result.RefusedOwn != nil {
		all = append(all, *result.RefusedOwn)
	}
	if result.Own.Path != "" {
		all = append(all, result.Own)
	}
	return all
}

func (r *Report) addResult(result apply.Result) {
	r.Changed, r.Copies = result.Changed, result.Copies
	for _, o := range allOutcomes(result) {
		r.Stores = append(r.Stores, Store{Kind: StoreKind(o.Kind), Path: o.Path, Reached: o.Err == nil, Reason: o.Reason(), InUse: o.InUse})
	}
	r.addVariables(result.Assignments)
}

// addProgramFiles lists each file that a client has chosen, unless the file is a store of the report's.
func (r *Report) addProgramFiles(choices []finder.Choice, isStore map[string]bool) {
	for _, choice := range choices {
		file := ProgramFile{Path: choice.Name, Client: string(choice.Client), NamedBy: choice.Source}
		isSame := func(other ProgramFile) bool { return other.Path == file.Path && other.Client == file.Client }
		if _, isListed := isStore[choice.Path]; choice.Name != "" && !isListed && !slices.ContainsFunc(r.ProgramFiles, isSame) {
			r.ProgramFiles = append(r.ProgramFiles, file)
		}
	}
}

func (r *Report) addLeftovers(leftovers []apply.Leftover) {
	for _, l := range leftovers {
		file := ProgramFile{Path: l.Name, Client: string(l.Client), NamedBy: l.NamedBy, LacksCAs: l.LacksCAs, Unseen: l.IsUnseen}
		for _, item := range l.Distrusted {
			file.Distrusted = append(file.Distrusted, item)
		}
		r.ProgramFiles = append(r.ProgramFiles, file)
	}
}

func newWarning(code WarningCode, message string) Warning {
	return Warning{code, printable.String(message)}
}

// oddStoreWarnings returns those about things in the image that may keep a client from trusting the CAs.
func oddStoreWarnings(found finder.Findings, result apply.Result, opts *Options) (warnings []Warning) {
	messages := slices.Clone(result.NotCopied)
	for _, dir := range found.EmptyDirs {
		if opts.Overlay.Dir == "" { // A Pod's directories are chosen for many images at once.
			messages = append(messages, "no store was found in "+dir)
		}
	}
	for _, name := range result.Damaged {
		messages = append(messages, name+" has a block that is damaged or is no certificate, for which some clients refuse the whole file")
	}
	for _, message := range messages {
		warnings = append(warnings, newWarning(WarnOddStore, message))
	}
	return warnings
}

func unreachedWarnings(result apply.Result, opts *Options) (warnings []Warning) {
	// A user who is not root can write none of the stores, and one line says that.
	var closed []storeplan.Outcome
	for _, o := range allOutcomes(result) {
		switch {
		case o.Err == nil:
		case errors.Is(o.Err, fs.ErrPermission), errors.Is(o.Err, syscall.EROFS):
			closed = append(closed, o)
		default:
			warnings = append(warnings, newWarning(WarnUnreached, fmt.Sprintf("%s (%s): %s", o.Path, o.Kind, o.Reason())))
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
	if own := result.Own; opts.FallbackDir != "" && own.Path != "" && own.Err == nil {
		message += "; variables lead most clients to " + own.Path
	}
	return append(warnings, newWarning(WarnUnreached, message))
}
