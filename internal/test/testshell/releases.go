package testshell

// A Release is an earlier release, whose promises still hold.
type Release struct {
	Name   string
	Commit string
}

// Releases returns them all, the oldest first.
func Releases() []Release {
	return []Release{
		{Name: "release-1", Commit: "2bb6b9d"},
		{Name: "release-2", Commit: "6637865"},
		{Name: "release-3", Commit: "ffe7029"},
		{Name: "release-4", Commit: "bbf5bf3"},
	}
}

// UnpackCommand returns a command that takes the release's source from the git
// history of repo into the new directory dir.
func (r Release) UnpackCommand(repo, dir string) []string {
	return []string{"sh", "-ec", `mkdir "$0"; git -C "$1" archive "$2" | tar -xC "$0"`, dir, repo, r.Commit}
}
