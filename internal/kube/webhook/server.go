package webhook

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

const (
	// maxBody has room for the old and the new version of the largest object.
	maxBody = 7 << 20
	// requestTimeout is the API server's default for a webhook.
	requestTimeout = 10 * time.Second

	// A request takes several times its size in memory. Those over smallBody wait until
	// their sizes fit into largeBodies, so the usual ones never wait behind them.
	smallBody   = 64 << 10
	largeBodies = 4 << 20
	// A waiting stream of HTTP/2 holds smallBody, and all must fit the connection's window.
	maxStreams = 50
)

// Options configure a [Server].
type Options struct {
	// Config is the wiring, but for its Bundle.
	Config inject.Config
	// CAPaths are followed, and LoadCAs gives the Bundle that is in them.
	CAPaths []string
	LoadCAs func(trustbundle.ReadFunc) (trustbundle.Loaded, error)
	// CertFile and KeyFile are the server's own, and are followed too.
	CertFile, KeyFile string
	// SkipNamespaces are left alone, as kube-system always is.
	SkipNamespaces []string
	// AllNamespaces says that it is sent the Pods of all. Those of the system-critical
	// priority classes are then left alone.
	AllNamespaces bool
	// Interval is the time between looks at the files.
	Interval time.Duration
	// Drain is how long it keeps answering after it is told to stop, for the API
	// server to learn of that.
	Drain time.Duration
	Log   *slog.Logger
}

// A Server answers admission reviews.
type Server struct {
	opts      Options
	metrics   *metrics
	followers []func(context.Context)
	room      *semaphore.Weighted

	injector    atomic.Pointer[inject.Injector]
	certificate atomic.Pointer[tls.Certificate]
	draining    atomic.Bool
}

// New loads the CAs and the serving certificate, which must be good.
func New(ctx context.Context, opts Options) (*Server, error) {
	opts.Config.Admission = true
	s := &Server{opts: opts, metrics: newMetrics(), room: semaphore.NewWeighted(largeBodies)}
	if err := s.follow(ctx, "ca", opts.CAPaths, s.loadCAs); err != nil {
		return nil, err
	}
	if err := s.follow(ctx, "certificate", []string{opts.CertFile, opts.KeyFile}, s.loadCertificate); err != nil {
		return nil, err
	}
	return s, nil
}

// Serve answers on listener until ctx ends, and then drains.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var following sync.WaitGroup
	defer following.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, follow := range s.followers {
		following.Go(func() { follow(ctx) })
	}

	server := &http.Server{
		Handler: s.routes(), ErrorLog: slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
		ReadTimeout:    requestTimeout,
		WriteTimeout:   2 * requestTimeout,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReceiveBufferPerStream:     smallBody,
			MaxReceiveBufferPerConnection: (maxStreams + 1) * smallBody,
		},
		TLSConfig: &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
		},
	}
	ended := make(chan error, 1)
	go func() { ended <- server.ServeTLS(listener, "", "") }()
	s.opts.Log.Info("listening", "address", listener.Addr().String())
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}

	s.opts.Log.Info("draining", "duration", s.opts.Drain.String())
	s.draining.Store(true)
	time.Sleep(s.opts.Drain)
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*requestTimeout)
	defer cancel()
	return server.Shutdown(last)
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /mutate", s.whenThereIsRoom(s.mutate))
	mux.Handle("GET /metrics", s.metrics.handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.draining.Load() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return mux
}

// whenThereIsRoom bounds the memory that requests take at once.
func (s *Server) whenThereIsRoom(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		size := min(r.ContentLength, largeBodies)
		if size < 0 {
			size = largeBodies // It has not said.
		}
		if size > smallBody {
			if s.room.Acquire(r.Context(), size) != nil {
				return // The client has given up.
			}
			defer s.room.Release(size)
		}
		next(w, r)
	}
}

func (s *Server) mutate(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	if s.draining.Load() {
		w.Header().Set("Connection", "close") // so that the next request finds another replica
	}
	in, err := readReview(w, r)
	if err != nil {
		code, res := http.StatusBadRequest, badRequest
		if errors.As(err, new(*http.MaxBytesError)) {
			code, res.reason = http.StatusRequestEntityTooLarge, "too-large"
		}
		s.metrics.observe(res, start)
		s.opts.Log.Warn("refused a request", "error", err.Error())
		http.Error(w, err.Error(), code)
		return
	}

	answer, res := s.opts.admit(s.injector.Load(), in.Request)
	s.metrics.observe(res, start)
	level := slog.LevelDebug
	if res.outcome == failed || len(answer.Warnings) > 0 {
		level = slog.LevelWarn // a controller that creates Pods shows no warning to anyone
	}
	s.opts.Log.Log(r.Context(), level, "reviewed", "namespace", in.Request.Namespace, "name", in.Request.Name,
		"outcome", res.outcome, "reason", res.reason, "warnings", answer.Warnings)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review{APIVersion: in.APIVersion, Kind: in.Kind, Response: answer}) // only the client can fail it
}

func readReview(w http.ResponseWriter, r *http.Request) (review, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return review{}, fmt.Errorf("cannot read the request, which may have %d MiB: %w", maxBody>>20, err)
	}
	return parseReview(body)
}
