package apply_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/test/testimage"
)

// A recorder is a format that notes each edit, and makes the writes that it was given.
type recorder struct {
	log    *[]string
	writes []kinds.Write
}

func (recorder) Read(kinds.Files, string) (kinds.Content, error) { return kinds.Content{}, nil }

func (r recorder) Edit(_ kinds.Files, store string, edit kinds.Edit) ([]kinds.Write, error) {
	if len(edit.Wanted) > 0 {
		*r.log = append(*r.log, store+" gains")
	}
	if len(edit.Unwanted) > 0 {
		*r.log = append(*r.log, store+" loses")
	}
	return r.writes, nil
}

func TestAnAnchorIsWrittenFirstAndGoesLast(t *testing.T) {
	img := testimage.New(t)
	img.Write("/file", "", 0o644)
	files, err := rootfs.Open(img.Dir, rootfs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	var log []string
	rotation := kinds.Edit{Wanted: []kinds.CA{{}}, Unwanted: map[kinds.Copy]bool{{}: true}}
	editOf := func(kind kinds.Kind, path string, writes ...kinds.Write) plan.Edit {
		return plan.Edit{Edit: rotation, Store: finder.Store{Kind: kind, Path: path, Format: recorder{&log, writes}}}
	}
	blocked := editOf(kinds.Bundle, "/blocked")
	blocked.Obstacle = errors.New("no slot")
	edits := []plan.Edit{editOf(kinds.Bundle, "/failing", kinds.Write{Path: "/file/inner"}), blocked, editOf(kinds.Anchors, "/anchors"), editOf(kinds.Java, "/java")}

	errs := apply.Edits(files, finder.New(files, finder.Container{}, finder.Options{}), &plan.Plan{Edits: edits})
	if want := []string{"/anchors gains", "/failing gains", "/failing loses", "/java gains", "/java loses", "/anchors loses"}; !slices.Equal(log, want) {
		t.Errorf("the order is %q", log)
	}
	if errs[0] == nil || errs[1] == nil || errs[2] != nil || errs[3] != nil {
		t.Errorf("the errors are %v", errs)
	}
}
