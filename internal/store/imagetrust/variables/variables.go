// Package variables chooses a value for each variable whose clients read no store that has the
// CAs, and the files that those values name. One planner serves a shell, a command, a build, a
// Pod and an engine. It does no I/O.
//
// A variable that is set already keeps all that it named, and gains the CAs. Where a client has a
// setting that ranks below the program's own, that setting is used, and not the client's variable.
package variables

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/access"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/files/subpath"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A Form is a way in which variables come to their clients.
type Form int

// The forms.
const (
	// Shell has an output of ours, and no store of the machine's has changed.
	Shell Form = iota
	// Command is started by us, once the image's stores have changed as far as they could.
	Command
	// Build can set no variable. It writes files for a Dockerfile's ENV lines to name.
	Build
	// Pod has variables that were set before anyone saw the image. Each names a file of its own.
	Pod
	// Engine is a container that an engine's wrapper starts, once its stores have changed.
	Engine
	// EngineStep is such a container for a step of a build, which may install a client and use it at once.
	EngineStep
)

func (f Form) isOfAnEngine() bool { return f == Engine || f == EngineStep }

// A Selection says which variables are to be set beside the usual ones, and which are not to be.
type Selection struct{ With, Without []string }

// Table returns the variables that the planner looks at for a form.
func (s Selection) Table(form Form) clientenv.Table {
	table := clientenv.VariablesOfCommands()
	if form == Pod {
		table = clientenv.Variables()
	}
	for _, name := range s.With {
		if !table.Has(name) {
			table = append(table, table.Define(name))
		}
	}
	return table
}

// A Request is all that the planner goes by.
type Request struct {
	Form Form
	Selection
	Environ clientenv.Environ
	// IsDirImplied is set if SSL_CERT_DIR is really unset, and Environ names the directory that clients then read.
	IsDirImplied bool
	// Found are the container's stores. For a shell it has only the clients' choices.
	Found finder.Findings
	// HasCAs has the resolved path of each store that has the CAs.
	HasCAs   map[string]bool
	Clients  finder.Clients
	Trust    plan.Trust
	Distrust distrust.List
	Place    Place
}

// A Place says where our own files are.
type Place struct {
	// Dir takes the plan's files. It is as this process sees it, and DirInImage as the container does.
	Dir, DirInImage string
	// LinksFrom is the resolved directory in the image that really has the file of each variable.
	// It is "" if those files are outside the image.
	LinksFrom string
	// Copies are the resolved paths that an overlay has.
	Copies []string
	// OtherDirs are those at which a Pod's container has our store too.
	OtherDirs []string

	// These name the parts of our store, absolutely or from Dir. A lone bundle has only the first.
	Bundle, PrivateBundle, HashDir, JavaStore string
}

// InOwnStore returns the place for a whole store of ours.
func InOwnStore(dir, dirInImage string) Place {
	return Place{
		Dir: dir, DirInImage: dirInImage,
		Bundle: truststore.Bundle, PrivateBundle: truststore.TrustBundle, HashDir: ".", JavaStore: truststore.JavaStore,
	}
}

// A Plan says what is to become of the variables.
type Plan struct {
	Assignments []Assignment
	// Files must be written to Place.Dir before any value is used.
	Files []File
}

// An Assignment says what is to become of one variable.
type Assignment struct {
	Name string
	// Value is what to set it to, or "" to leave it as it is. ImageValue is the same for a
	// program that has the image as its root.
	Value, ImageValue string
	// Replaces is whether Value is to replace one that lacks the CAs.
	Replaces bool
	// NeededBy is the program in the image that has no other way to the CAs, or "".
	NeededBy string
	// Obstacle says why the variable's clients will not see the CAs, or is "". It never has the
	// value that the image gave the variable.
	Obstacle string
	Cause    Cause
}

// A Cause is a kind of obstacle.
type Cause int

// The causes.
const (
	// ValueIsKept means that the variable has a value which cannot gain the CAs.
	ValueIsKept Cause = iota
	// WouldOutrank means that the variable stays unset, since it would outrank a program's choice.
	WouldOutrank
	// UnusablePath means that the clients cannot take the path of our store.
	UnusablePath
)

// A File is one that a value names. It is a link if it has a target.
type File struct {
	// Name is from Place.Dir.
	Name, Target string
	Data         []byte
	Rights       access.Rights
}

// InTree returns the file as a part of a tree.
func (f File) InTree() atomicfs.File {
	write := func(w io.Writer) error {
		_, err := w.Write(f.Data)
		return err
	}
	return atomicfs.File{Name: f.Name, Link: f.Target, SetAccess: f.Rights.GiveToCopy, Content: write}
}

// Digest returns a hash that changes when any of some files does.
func Digest(files []File) []byte {
	digest := sha256.New()
	for _, f := range files {
		digest.Write(fmt.Appendf(nil, "%q %q %s %d ", f.Name, f.Target, f.Rights.Mode(), len(f.Data)))
		digest.Write(f.Data)
	}
	return digest.Sum(nil)
}

// IsFileName reports whether a plan can have a file of some name.
func IsFileName(name string) bool {
	return name == truststore.JDKCopy || strings.HasPrefix(name, clientenv.VariablesDir+"/")
}

// FileNameOf returns the name of a variable's own file.
func FileNameOf(variable string) string { return path.Join(clientenv.VariablesDir, variable) }

// A planner gathers one plan.
type planner struct {
	Request
	// mark is on the CAs that this form adds to its copies.
	mark   truststore.Mark
	wanted []kinds.CA
	// public are the other certificates of our store.
	public   []kinds.CA
	inOutput map[kinds.Sum]bool
	files    []File
}

func newPlanner(r Request) *planner {
	p := &planner{Request: r, mark: truststore.ImageMark, inOutput: map[kinds.Sum]bool{}}
	if r.Form == Shell {
		p.mark = truststore.ShellMark
	}
	if r.Form.isOfAnEngine() {
		p.mark = truststore.EngineMark
	}
	p.wanted = kinds.CAsOf(r.Trust.CAs, p.mark)
	for _, root := range kinds.CAsOf(r.Trust.All, truststore.Unmarked) {
		p.inOutput[root.Sum] = true
		if !p.isWanted(root.Sum) {
			p.public = append(p.public, root)
		}
	}
	return p
}

// Make plans the variables.
func Make(r Request) Plan {
	p := newPlanner(r)
	var assignments []Assignment
	for _, v := range p.inOrder() {
		a := p.assign(v)
		if a.Name == "" {
			a.Name = v.Name
		}
		if r.Form != Pod && r.Found.Programs[v.Program] {
			a.NeededBy = v.Program
		}
		if a.Value != "" || a.Obstacle != "" {
			assignments = append(assignments, a)
		}
	}
	return Plan{Assignments: assignments, Files: p.files}
}

// inOrder returns the table. For a Pod the variables that its container has come first.
func (p *planner) inOrder() clientenv.Table {
	table := p.Table(p.Form)
	if p.Form != Pod {
		return table
	}
	inPod := clientenv.Variables().InOverlay(p.With, p.Without)
	return append(inPod, slices.DeleteFunc(table, func(v clientenv.Definition) bool { return inPod.Has(v.Name) })...)
}

func (p *planner) assign(v clientenv.Definition) Assignment {
	switch {
	case p.Form == Pod:
		return p.assignInPod(v)
	case p.Form.isOfAnEngine() && p.isLeftAloneByEngine(v):
		return Assignment{}
	case v.Target == clientenv.TheBundle:
		return p.assignBundle(v)
	case slices.Contains(p.Without, v.Name):
		return Assignment{}
	case v.Target == clientenv.TheDirectory:
		return p.assignDirectory(v)
	case v.Target == clientenv.TheGitConfig:
		return p.assignGitConfig(v)
	case v.Name == clientenv.JavaOptions:
		return p.assignJava()
	}
	return Assignment{}
}

func (p *planner) isWanted(sum kinds.Sum) bool {
	return slices.ContainsFunc(p.wanted, func(ca kinds.CA) bool { return ca.Sum == sum })
}

// isRetired reports whether a copy is one that an earlier run of this form has added, and that is
// not wanted any more. A Pod and an engine keep all that the image was built with.
func (p *planner) isRetired(sum kinds.Sum, mark truststore.Mark) bool {
	return p.Form != Pod && !p.Form.isOfAnEngine() && mark == p.mark && !p.isWanted(sum)
}

// isUnwanted reports whether a certificate stays out of our copy of a program's file. Any other
// copy of a CA there is the program's own.
func (p *planner) isUnwanted(c kinds.Certificate) bool {
	return p.isRetired(c.Sum, c.Mark) || p.Distrust.Has(c.Sum, c.DER)
}

// addsNothing reports whether our store has each of some certificates, or has left it out on purpose.
func (p *planner) addsNothing(sums []kinds.Sum) bool {
	return !slices.ContainsFunc(sums, func(sum kinds.Sum) bool { return !p.inOutput[sum] && !p.Distrust.Has(sum, nil) })
}

// equalsOutput reports whether some certificates and the CAs are just what our store has. A value
// can then name the store itself, which later runs keep current.
func (p *planner) equalsOutput(sums []kinds.Sum) bool {
	has := map[kinds.Sum]bool{}
	for _, sum := range sums {
		has[sum] = true
	}
	return p.addsNothing(sums) && !slices.ContainsFunc(p.public, func(root kinds.CA) bool { return !has[root.Sum] })
}

func (p *planner) add(f File) { p.files = append(p.files, f) }

// pathOf returns the absolute path of a file of ours, as this process and as the container sees it.
func (p *planner) pathOf(name string) (value, imageValue string) {
	if path.IsAbs(name) {
		return name, name
	}
	return path.Join(p.Place.Dir, name), path.Join(p.Place.DirInImage, name)
}

// naming returns the assignment that names a file of ours.
func (p *planner) naming(name string) (a Assignment) {
	a.Value, a.ImageValue = p.pathOf(name)
	return a
}

// isInOurDir reports whether an absolute path is in the directory that is about to be written.
func (p *planner) isInOurDir(name string) bool {
	return subpath.IsWithinAny(path.Clean(name), []string{p.Place.Dir, p.Place.DirInImage})
}

// names reports whether an absolute path is that of a file of ours.
func (p *planner) names(absolute, name string) bool {
	value, imageValue := p.pathOf(name)
	return name != "" && (path.Clean(absolute) == value || path.Clean(absolute) == imageValue)
}

// linkTo returns a link's target that leads from a variable's file to a file of the image. It is
// relative where it can be, so that it also holds for one who looks at the image from outside.
func (p *planner) linkTo(file finder.File) string {
	isElsewhere := p.Place.LinksFrom == "" || file.Path == "" || p.Form == Pod && !subpath.IsWithinAny(file.Path, p.Place.Copies)
	switch {
	case isElsewhere && p.isInOurDir(file.Name) && file.Path != "":
		return file.Path // The link would lead to itself.
	case isElsewhere:
		return file.Name
	}
	return strings.Repeat("../", strings.Count(p.Place.LinksFrom, "/")) + file.Path[1:]
}
