package trustctl

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/trustbundle/installer/internal/probe"
	"github.com/trustbundle/installer/internal/probe/starttls"
)

// A scheme is how a URL's server is reached.
type scheme struct {
	port     string
	startTLS starttls.Protocol
}

func schemes() map[string]scheme {
	return map[string]scheme{
		"https":      {port: "443"},
		"smtps":      {port: "465"},
		"imaps":      {port: "993"},
		"ldaps":      {port: "636"},
		"postgres":   {"5432", starttls.Postgres},
		"postgresql": {"5432", starttls.Postgres},
		"mysql":      {"3306", starttls.MySQL},
		"smtp":       {"25", starttls.SMTP},
		"imap":       {"143", starttls.IMAP},
		"ldap":       {"389", starttls.LDAP},
	}
}

// addressOf reads HOST:PORT or a URL. With --starttls the port may be left out.
func (f probeFlags) addressOf(arg string) (host string, how scheme, err error) {
	how = schemes()[f.startTLS]
	if !strings.Contains(arg, "/") {
		host, port, err := net.SplitHostPort(arg)
		if err != nil && !strings.Contains(arg, ":") {
			host = arg
		}
		how.port = cmp.Or(port, how.port)
		if host == "" || how.port == "" {
			return "", how, usageError(fmt.Sprintf("%q is not HOST:PORT or an https:// URL", arg))
		}
		return host, how, nil
	}

	// A database's URL often holds a password, so it is not repeated.
	u, err := url.Parse(arg)
	if err != nil || u.Hostname() == "" || schemes()[u.Scheme].port == "" {
		return "", how, usageError("the server is not HOST:PORT or an https:// URL, " +
			"nor one of postgres, mysql, smtp(s), imap(s) or ldap(s)")
	}
	how = schemes()[u.Scheme]
	if f.startTLS != "" && f.startTLS != string(how.startTLS) {
		return "", how, usageError(fmt.Sprintf("--starttls %s does not go with %s://", f.startTLS, u.Scheme))
	}
	how.port = cmp.Or(u.Port(), how.port)
	return u.Hostname(), how, nil
}

func (f probeFlags) target(arg string) (probe.Target, error) {
	host, how, err := f.addressOf(arg)
	t := probe.Target{
		Addr: net.JoinHostPort(host, how.port), Name: cmp.Or(f.serverName, host), ALPN: f.alpn, QUIC: f.quic, StartTLS: how.startTLS,
	}
	switch {
	case err != nil:
		return t, err
	case t.QUIC && t.StartTLS != "":
		return t, usageError("--quic cannot be used with a protocol that starts in plain text")
	case f.proxy == "":
		return t, nil
	}
	proxy := f.proxy
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	t.Proxy, err = url.Parse(proxy)
	if err != nil || t.Proxy.Hostname() == "" || t.Proxy.Scheme != "http" && t.Proxy.Scheme != "https" {
		return t, usageError("--proxy must be an http:// or https:// URL") // It may hold a password too.
	}
	return t, nil
}
