//go:build linux

package temporary

// This file works out every write of an add, and makes none.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/ledger"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A write puts a file or a link. rights are set for a copy of a file of the image's.
type write struct {
	kinds.Write
	rights *access.Rights
}

func (w write) content() []byte {
	if w.Action == kinds.PutLink {
		return []byte(w.Other)
	}
	return w.Data
}

type preparation struct {
	Added
	writes []write
	ledger ledger.Ledger
}

func prepare(ctx context.Context, files *rootfs.FS, request Request) (preparation, error) {
	job := apply.Job{Files: files, Container: request.Container, Search: request.Search, Variables: request.Variables}
	job.Search.SeesTemporary = true
	job.Found = job.Finder().Find(ctx)
	files.RenewBudget()

	trust := trustFor(job, request)
	p := plan.Make(job.Found, ledger.Ledger{}, plan.Goal{Trust: trust, IsTemporary: true})
	prepared := preparation{ledger: p.Ledger}
	errs := make([]error, len(p.Edits))
	for i, edit := range p.Edits {
		var writes []kinds.Write
		writes, errs[i] = gainsOf(files, edit)
		for _, w := range writes {
			prepared.writes = append(prepared.writes, write{Write: w})
		}
	}
	linkToAnchors(prepared.writes)

	outcomes := p.Outcomes(errs)
	for _, o := range outcomes.Stores {
		// A volume is the container's own business, and no failure of ours.
		if o.Err != nil && o.InUse && !errors.Is(o.Err, rootfs.ErrMounted) {
			prepared.Unreached = append(prepared.Unreached, o)
		}
	}
	err := prepared.planVariables(job, request, trust, outcomes.HasCAs)
	return prepared, cmp.Or(err, files.ReadFault())
}

func trustFor(job apply.Job, request Request) plan.Trust {
	trust := plan.Trust{CAs: request.CAs}
	inMain := job.Finder().RootsOf(job.Found.Main)
	for _, root := range slices.Concat(inMain.Seeded, inMain.Others) {
		trust.All = append(trust.All, root.DER)
	}
	if len(trust.All) == 0 && !inMain.IsOpaque {
		trust.Seed = request.PublicRoots()
	}
	trust.All = slices.Concat(trust.All, trust.Seed, trust.CAs)
	return trust
}

// gainsOf returns the writes that add to a store. Nothing that the store has is taken out.
func gainsOf(files *rootfs.FS, edit plan.Edit) ([]kinds.Write, error) {
	if edit.Obstacle != nil || edit.OnlyLoses {
		return nil, edit.Obstacle
	}
	store := edit.Store
	edit.Unwanted = nil
	if _, isMain := store.Format.(kinds.MainBundle); isMain {
		// The public roots are marked one by one, so that they also go from a copy.
		edit.Wanted = slices.Concat(kinds.CAsOf(edit.Seed.Roots, truststore.EngineMark), edit.Wanted)
		store.Format = kinds.PEMBundle{MayHoldKey: true}
		if !files.Exists(store.Path) {
			return []kinds.Write{{Action: kinds.PutFile, Path: store.Path, Data: kinds.WithCAs(nil, edit.Wanted)}}, nil
		}
	}
	writes, err := store.Format.Edit(files, store.Path, edit.Edit)
	writes = slices.DeleteFunc(writes, func(w kinds.Write) bool { return w.Action != kinds.PutFile && w.Action != kinds.PutLink })
	if slices.ContainsFunc(writes, func(w kinds.Write) bool { return files.IsMounted(w.Path) }) {
		return nil, rootfs.ErrMounted
	}
	return writes, err
}

// linkToAnchors makes our file in Debian's directory the link that Debian's tool would make. The
// tool then finds nothing new, and does not write every hash link and Java's keystore again.
func linkToAnchors(writes []write) {
	for i, w := range writes {
		name, isInUsualDir := strings.CutPrefix(w.Path, distro.UsualDir+"/")
		anchor := path.Join(distro.UsualAnchors, strings.TrimSuffix(name, ".pem")+".crt")
		if isInUsualDir && slices.ContainsFunc(writes, func(other write) bool { return other.Path == anchor }) {
			writes[i].Write = kinds.Write{Action: kinds.PutLink, Path: w.Path, Other: anchor}
		}
	}
}

func (p *preparation) planVariables(job apply.Job, request Request, trust plan.Trust, hasCAs map[string]bool) error {
	if job.Files.IsLink(truststore.EngineDir) {
		return failureAt(truststore.EngineDir, errors.New("it is a link"))
	}
	form := variables.Engine
	if request.IsStep {
		form = variables.EngineStep
	}
	planned := variables.Make(job.VariablesRequest(form, trust, hasCAs, variables.InEngine(job.Found.Main)))
	p.Variables = variables.ChangesIn(planned, request.Container.Environ)

	changes, _ := json.Marshal(p.Variables) // Strings always encode.
	p.put(variables.ChangesFile, changes, nil)
	p.put(path.Join(truststore.EngineDir, truststore.TrustBundle), kinds.WithCAs(nil, kinds.CAsOf(trust.CAs, truststore.EngineMark)), nil)
	for _, f := range planned.Files {
		if name := path.Join(truststore.EngineDir, f.Name); f.Target == "" {
			p.put(name, f.Data, &f.Rights)
		} else {
			p.writes = append(p.writes, write{Write: kinds.Write{Action: kinds.PutLink, Path: name, Other: f.Target}})
		}
	}
	return nil
}

func (p *preparation) put(resolved string, data []byte, rights *access.Rights) {
	p.writes = append(p.writes, write{Write: kinds.Write{Action: kinds.PutFile, Path: resolved, Data: data}, rights: rights})
}
