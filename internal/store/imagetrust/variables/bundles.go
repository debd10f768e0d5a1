package variables

// This file says which of the variables that name a bundle are set, in each form but a Pod.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/store/clientconfig"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
)

// alwaysHasFile reports whether a Dockerfile may name the variable's file, whatever the image has.
func (p *planner) alwaysHasFile(v clientenv.Definition) bool {
	return p.Form != Shell && !p.Form.isOfAnEngine() && (v.Program != "" || slices.Contains(p.With, v.Name))
}

func (p *planner) assignBundle(v clientenv.Definition) (a Assignment) {
	s := p.sourceFor(v)
	value := p.Environ.Get(v.Name)
	// An earlier run may have set the variable, and the file that it names is about to be replaced.
	namesItsFile := value != "" && p.names(p.Clients.Files[value].Name, FileNameOf(v.Name))
	isToBeSet, obstacle := p.isToBeSet(v, s)
	isNewFile := s.storeFile == "" && !s.isRightAlready
	if p.alwaysHasFile(v) || namesItsFile || isToBeSet && isNewFile {
		p.add(p.fileFor(v, p.withCAsAtLeast(s)))
	}

	switch {
	case p.Form == Shell && slices.Contains(p.Without, v.Name):
	case p.Form == Shell && namesItsFile:
		return p.naming(FileNameOf(v.Name))
	case p.Form == Shell && s.isRightAlready && s.storeFile != "" && value != "":
		return p.naming(s.storeFile) // So a second run says the same as the first.
	case namesItsFile:
	case !isToBeSet:
		return obstacle
	case p.alwaysHasFile(v) || isNewFile:
		a = p.naming(FileNameOf(v.Name))
	case s.imageFile != nil:
		a = p.naming(s.imageFile.Name)
	case s.storeFile != "":
		a = p.naming(s.storeFile)
	default:
		p.add(p.fileFor(v, s))
		a = p.naming(FileNameOf(v.Name))
	}
	a.Replaces = a.Value != "" && value != "" && s.isPreset
	return a
}

// withCAsAtLeast returns a source for a file that must have the CAs, even if the variable's present
// value leads to nothing that could be copied.
func (p *planner) withCAsAtLeast(s source) source {
	if s.obstacle == "" {
		return s
	}
	return source{storeFile: cmp.Or(p.Place.PrivateBundle, p.Place.Bundle)}
}

// isToBeSet says whether a variable gets a new value. If it does not, and its clients lack the
// CAs for that reason, the assignment says why.
func (p *planner) isToBeSet(v clientenv.Definition, s source) (bool, Assignment) {
	value := p.Environ.Get(v.Name)
	_, isInherited := v.Preset(p.Environ)
	switch {
	case slices.Contains(p.Without, v.Name), clientenv.IsPEMText(value):
		return false, Assignment{}
	case value != "" && v.Name == condaVariable && clientconfig.IsCondasDefault(value):
		return false, Assignment{}
	case value != "" && s.obstacle != "":
		return false, Assignment{Obstacle: s.obstacle}
	case value != "" && s.isPreset:
		return !s.isRightAlready, Assignment{}
	case value != "", slices.Contains(p.With, v.Name):
		return true, Assignment{}
	case v.HarmsIfAdded:
		return false, Assignment{}
	case s.isPreset && isInherited:
		// The clients go on following the variable that this one outranks, which gains the CAs if it is ours to set.
		isOursToSet := p.Table(p.Form).Has(v.Outranks)
		return !isOursToSet && !s.isRightAlready && s.obstacle == "", Assignment{}
	case p.isNeedless(v):
		return false, Assignment{}
	}
	if chooser, isChosen := p.choiceOutrankedBy(v); isChosen {
		return false, Assignment{Obstacle: chooser, Cause: WouldOutrank}
	}
	return true, Assignment{}
}

// isNeedless reports whether a variable's clients find the CAs without it.
func (p *planner) isNeedless(v clientenv.Definition) bool {
	switch {
	case p.Form == Shell, v.Program != "":
		return false
	case v.Otherwise == clientenv.SystemStore:
		return p.allHaveCAs(func(s finder.Store) bool { return s.Kind == kinds.Bundle && s.IsGenerated })
	case v.Otherwise == clientenv.Certifi:
		return p.Form != EngineStep && p.allHaveCAs(finder.Store.IsPEMBundle) && p.Found.Unseen.CutOff == nil
	}
	return false
}

// allHaveCAs reports whether every store of some sort that is in use has the CAs.
func (p *planner) allHaveCAs(isOfSort func(finder.Store) bool) bool {
	return !slices.ContainsFunc(p.Found.Stores, func(s finder.Store) bool { return isOfSort(s) && s.InUse && !p.HasCAs[s.Path] })
}

const (
	pipVariable   = "PIP_CERT"
	condaVariable = "CONDA_SSL_VERIFY"
	mambaVariable = "MAMBA_SSL_VERIFY"
)

// choiceOutrankedBy words the first choice of a client's own that a variable would take away.
func (p *planner) choiceOutrankedBy(v clientenv.Definition) (words string, isChosen bool) {
	choices := slices.Clone(p.Found.Choices)
	if p.Environ.Get(pipVariable) != "" {
		choices = append(choices, finder.Choice{Client: clientconfig.Pip, Source: "$" + pipVariable})
	}
	if !clientconfig.IsCondasDefault(p.Environ.Get(condaVariable)) {
		choices = append(choices, finder.Choice{Client: clientconfig.Conda, Source: "$" + condaVariable})
	}
	outranked := map[string][]clientconfig.Client{
		clientenv.RequestsBundle: {clientconfig.Pip, clientconfig.Conda},
		mambaVariable:            {clientconfig.Conda},
	}[v.Name]
	for _, choice := range choices {
		if slices.Contains(outranked, choice.Client) && !choice.IsSystemsBundle {
			return fmt.Sprintf("it would outrank the choice that %s makes for %s", choice.Source, choice.Client), true
		}
	}
	return "", false
}

// assignGitConfig gives git the CAs by a setting that each of its other settings outranks.
func (p *planner) assignGitConfig(v clientenv.Definition) Assignment {
	name := FileNameOf(v.Name)
	namesItsFile := p.names(p.Environ.Get(v.Name), name)
	if p.isNeedless(v) && !namesItsFile && !slices.Contains(p.With, v.Name) {
		return Assignment{}
	}
	bundle, _ := p.pathOf(p.Place.Bundle)
	p.add(File{Name: name, Data: clientconfig.GitConfigWith(bundle, p.Clients.GitSystemConfig), Rights: access.Public()})
	a := p.naming(name)
	if readsNoSystemFile := !slices.Contains([]string{"", "0", "false", "no", "off"}, p.Environ.Get("GIT_CONFIG_NOSYSTEM")); readsNoSystemFile {
		a.Obstacle = "GIT_CONFIG_NOSYSTEM tells git not to read it"
	}
	return a
}
