package trustctl

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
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
	case f.proxy != "":
		t.Proxy, err = parseProxy("--proxy", f.proxy)
	case !f.hasProxyFlag && !t.QUIC && t.StartTLS == "":
		t.Proxy, err = proxyFromEnvironment(t.Addr)
	}
	return t, err
}

// proxyFromEnvironment returns the proxy that an HTTPS client would take to a server, or nil.
func proxyFromEnvironment(addr string) (*url.URL, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: addr}})
	if proxy == nil && err == nil {
		return nil, nil
	}
	return parseProxy("HTTPS_PROXY", cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy")))
}

// parseProxy does not repeat the URL in its error, since that may hold a password.
func parseProxy(source, text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, usageError(source + " must be an http:// or https:// URL")
	}
	return proxy, nil
}
