package cluster

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/kube/audit/objects"
)

// mostAtOnce is how many kubectls run at a time. Each takes some 45 MB.
const mostAtOnce = 3

// A refusal is kubectl's last message, after it has failed.
type refusal string

func (r refusal) Error() string { return string(r) }

// says reports whether kubectl has failed with one of some texts.
func says(err error, texts ...string) bool {
	var r refusal
	for _, text := range texts {
		if errors.As(err, &r) && strings.Contains(string(r), text) {
			return true
		}
	}
	return false
}

// kubectl runs one command, and passes its output to read. stdin may be empty.
func (c Cluster) kubectl(ctx context.Context, stdin string, args []string, read func(io.Reader) error) error {
	if c.Context != "" {
		args = append([]string{"--context=" + c.Context}, args...)
	}
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.WaitDelay = time.Second // A login plugin may keep the output open after kubectl is gone.
	var stderr bytes.Buffer
	output, writer := io.Pipe()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), writer, &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		_ = writer.Close()
	}()
	readErr := read(output)
	_, _ = io.Copy(io.Discard, output) // That lets it end.
	if err := <-ended; err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		// The faults of an invalid object are a list under their message.
		text := strings.ReplaceAll(err.Error()+"\n"+stderr.String(), "\n* ", " ")
		lines := strings.Split(strings.TrimSpace(text), "\n")
		return cmp.Or(context.Cause(ctx), error(refusal(lines[len(lines)-1])))
	}
	return readErr
}

// get reads a list that is always short.
func (r clusterReader) get(ctx context.Context, what ...string) error {
	args := append([]string{"get", "--output=json"}, what...)
	return r.kubectl(ctx, "", args, func(out io.Reader) error { return objects.Read(r.inv, "kubectl get "+what[0], out) })
}

// A list is the objects of one resource that match a query.
type list struct {
	// api is the path of its group and version.
	api, resource string
	query         url.Values
}

// errExpired reports that the API server no longer has the moment at which a list began.
var errExpired = errors.New("the list expired before its last page was read")

// page reads a list a page at a time. "kubectl get" would hold all of it in memory.
func (r clusterReader) page(ctx context.Context, l list) error {
	const pageSize = 500
	path := l.api + "/" + l.resource
	if r.Namespace != "" {
		path = l.api + "/namespaces/" + url.PathEscape(r.Namespace) + "/" + l.resource
	}
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	maps.Copy(query, l.query)
	for {
		var next string
		err := r.kubectl(ctx, "", []string{"get", "--raw", path + "?" + query.Encode()}, func(out io.Reader) (err error) {
			next, err = objects.ReadJSON(r.inv, "the list of "+l.resource, bufio.NewReaderSize(out, 64<<10), r.selector)
			return err
		})
		switch {
		case query.Has("continue") && says(err, "(Expired)", "(Gone)"):
			return errExpired
		case err != nil || next == "":
			return err
		}
		query.Set("continue", next)
	}
}
