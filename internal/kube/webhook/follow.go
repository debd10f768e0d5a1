package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/files/watch"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// follow loads some files now, and arranges to load them at each change. A load
// that fails changes nothing, so the last good one stays.
func (s *Server) follow(ctx context.Context, what string, paths []string, load func(watch.ReadFunc) error) error {
	watcher, err := watch.New(watch.Config[struct{}]{
		Paths: paths, Interval: s.opts.Interval,
		Load: func(_ context.Context, read watch.ReadFunc) (struct{}, error) { return struct{}{}, load(read) },
	})
	if err != nil {
		return err
	}
	if _, err := watcher.First(ctx); err != nil {
		return err
	}
	refused := s.metrics.refusedUpdates.WithLabelValues(what)
	s.followers = append(s.followers, func(ctx context.Context) {
		for event := range watcher.Events(ctx) {
			if event.Err != nil {
				refused.Inc()
				s.opts.Log.Error("update refused, the last good one stays",
					"file", what, "error", event.Err.Error(), "hint", hint.Of(event.Err))
			}
		}
	})
	return nil
}

func (s *Server) loadCAs(read watch.ReadFunc) error {
	cfg := s.opts.Config
	if len(s.opts.CAPaths) > 0 {
		loaded, err := s.opts.LoadCAs(read)
		if err != nil {
			return err
		}
		cfg.Bundle = loaded.Bundle
		for _, skipped := range loaded.Skipped {
			s.opts.Log.Warn("skipped", "source", skipped.Source, "reason", skipped.Reason)
		}
	}
	injector, err := inject.New(cfg)
	if err != nil {
		return err
	}
	s.injector.Store(injector)
	settings := injector.Request().Settings
	pins := slices.Concat(settings.Pins, settings.OtherPins)
	s.metrics.setTrust(cfg.Bundle, pins)
	s.opts.Log.Info("wiring Pods", "pins", pins, "certificates", cfg.Bundle.Len())
	for _, w := range cfg.Bundle.Warnings(time.Now()) {
		s.opts.Log.Warn(w.Message, "code", w.Code)
	}
	return nil
}

func (s *Server) loadCertificate(read watch.ReadFunc) error {
	var pair [2][]byte
	for i, path := range []string{s.opts.CertFile, s.opts.KeyFile} {
		files, err := read(path)
		if err != nil {
			return err
		}
		if len(files) != 1 || files[0].InDirectory {
			return fmt.Errorf("cannot read %s: is a directory", path)
		}
		pair[i] = files[0].Data
	}
	certificate, err := tls.X509KeyPair(pair[0], pair[1])
	if err == nil && time.Now().After(certificate.Leaf.NotAfter) {
		err = errors.New("it expired on " + certificate.Leaf.NotAfter.Format(time.DateOnly))
	}
	if err != nil {
		return hint.With(
			fmt.Errorf("serving certificate %s with key %s: %w", s.opts.CertFile, s.opts.KeyFile, err),
			"give a valid certificate and its own key, both as PEM",
		)
	}
	s.certificate.Store(&certificate)
	s.metrics.servingExpiry.Set(float64(certificate.Leaf.NotAfter.Unix()))
	s.opts.Log.Info("serving certificate loaded", "notAfter", certificate.Leaf.NotAfter)
	return nil
}
