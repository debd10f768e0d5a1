package overlay

// An overlay changes a container's stores, and never a file that is the container's own. This file
// says which of those would keep a client from the CAs, or keep a distrusted certificate trusted.

import (
	"slices"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// addLeftovers reads those files as the container will see them, and adds them to the result.
func (o *Overlay) addLeftovers(r *apply.Result, trust plan.Trust) {
	o.Files.RenewBudget()
	f := o.Finder()
	for _, choice := range o.Found.Choices {
		if choice.Name != "" && !o.isTakenCareOf(choice.Name, r) && !f.IsLeftOut(choice.Name) {
			file := f.Chosen(choice)
			r.Leftovers = append(r.Leftovers, o.leftoverOf(file, lacksOneOf(trust.CAs, file)))
		}
	}
	if o.Search.Distrust.IsEmpty() {
		return
	}
	for _, file := range slices.Concat(f.MountedTrust(), o.namedByVariables(f, r), o.unnamed(f)) {
		leftover := o.leftoverOf(file, false)
		isListed := slices.ContainsFunc(r.Leftovers, func(other apply.Leftover) bool { return other.Name == file.Name })
		mayHaveOne := len(leftover.Distrusted) > 0 || file.IsUnseen && file.NamedBy != ""
		if mayHaveOne && !isListed && !o.isInOurStore(file.Name) {
			r.Leftovers = append(r.Leftovers, leftover)
		}
	}
}

func (o *Overlay) isInOurStore(name string) bool {
	return subpath.IsWithin(name, truststore.OwnDir) || subpath.IsWithinAny(name, o.StorePaths)
}

// isTakenCareOf reports whether a path leads to a store, whose own outcome says all that matters.
func (o *Overlay) isTakenCareOf(name string, r *apply.Result) bool {
	resolved, _ := o.Files.Resolve(name)
	isOnAVolume := o.Files.IsMounted(name) || o.Files.IsMounted(resolved)
	return o.isInOurStore(name) || r.HasCAs[resolved] && !isOnAVolume
}

// namedByVariables returns the files of the variables that the container keeps. Where a variable of
// ours names a copy in a file's place, it counts what that copy has lost.
func (o *Overlay) namedByVariables(f *finder.Finder, r *apply.Result) (files []finder.OwnFile) {
	ours := clientenv.Variables().InOverlay(o.Variables.With, o.Variables.Without)
	for _, v := range clientenv.VariablesOfCommands() {
		for _, place := range v.Places(o.Container.Environ.Get(v.Name)) {
			namesRoots := v.Target == clientenv.TheBundle || v.Target == clientenv.TheDirectory
			if !namesRoots || o.isTakenCareOf(o.Container.Absolute(place), r) {
				continue
			}
			file := f.NamedBy(v, place)
			if !ours.Has(v.Name) {
				files = append(files, file)
				continue
			}
			for _, item := range o.distrustedIn(file) {
				r.TakenOut[item]++
			}
		}
	}
	return files
}

// unnamed returns the files that the walk has found. They are only listed, so a limit hides no failure.
func (o *Overlay) unnamed(f *finder.Finder) (files []finder.OwnFile) {
	const most = 1000
	var names []string
	for _, file := range o.Found.ProgramFiles {
		names = append(names, file.Name)
	}
	names = append(names, o.Found.OtherFiles...)
	for _, name := range names[:min(len(names), most)] {
		if file := f.Unnamed(name); len(o.distrustedIn(file)) > 0 {
			files = append(files, file)
		}
	}
	return files
}

func (o *Overlay) leftoverOf(file finder.OwnFile, lacksCAs bool) apply.Leftover {
	return apply.Leftover{
		Name: file.Name, NamedBy: file.NamedBy, Client: file.Client,
		LacksCAs: lacksCAs, IsUnseen: file.IsUnseen, Distrusted: o.distrustedIn(file),
	}
}

// distrustedIn returns each item of the list of distrusted certificates that stands for one in a file.
func (o *Overlay) distrustedIn(file finder.OwnFile) (items []distrust.Sum) {
	for _, c := range file.Certificates {
		for _, item := range o.Search.Distrust.Matches(c.Sum, c.DER) {
			if !slices.Contains(items, item) {
				items = append(items, item)
			}
		}
	}
	return items
}

func lacksOneOf(cas [][]byte, file finder.OwnFile) bool {
	has := map[kinds.Sum]bool{}
	for _, c := range file.Certificates {
		has[c.Sum] = true
	}
	return slices.ContainsFunc(kinds.CAsOf(cas, truststore.Unmarked), func(ca kinds.CA) bool { return !has[ca.Sum] })
}
