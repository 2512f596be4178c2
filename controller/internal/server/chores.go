package server

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// trustInterval bounds how long a revocation takes to reach the server and its open calls.
const trustInterval = time.Second

func (s *Server) startChores(ctx context.Context) {
	hosts, retention := s.Service.Registry, time.Duration(s.options.Retention)
	patrolNow := make(chan struct{}, 1)
	trust := string(s.options.CA.Trust().Bundle())
	s.every(ctx, "read the CAs", trustInterval, nil, func() error {
		err := errors.Join(s.options.CA.Refresh(), s.tunnels.Refresh())
		if now := string(s.options.CA.Trust().Bundle()); now != trust {
			trust = now
			select {
			case patrolNow <- struct{}{}:
			default:
			}
		}
		return err
	})
	if s.db.Shared() {
		s.every(ctx, "share its home with the other replicas", trustInterval, nil, func() error { return s.db.share(ctx) })
	}
	s.every(ctx, "clear away what lost jobs left", time.Duration(s.options.Lease)/9, nil, s.runner.Sweep)
	s.every(ctx, "call on the hosts", time.Duration(s.options.HostCheckInterval), patrolNow, func() error {
		if err := errors.Join(s.db.share(ctx), hosts.ForgetRevoked(ctx)); err != nil {
			return err
		}
		return hosts.Patrol(ctx)
	})
	s.every(ctx, "call on new hosts", 2*time.Second, nil, func() error { return hosts.Greet(ctx) })
	s.every(ctx, "call on the hosts that jobs could not reach", time.Second, nil, func() error { return hosts.CheckDoubted(ctx) })
	s.every(ctx, "look for lost jobs", time.Duration(s.options.Lease)/9, nil, func() error {
		err := s.runner.Reap(ctx, false)
		if err != nil {
			s.health.SetServingStatus("", healthv1.HealthCheckResponse_NOT_SERVING)
		} else {
			s.health.SetServingStatus("", healthv1.HealthCheckResponse_SERVING)
		}
		return err
	})
	s.chores.Go(func() { s.Service.Projects.Follow(ctx) })
	s.every(ctx, "delete old jobs", min(retention, time.Hour), nil, func() error {
		named := Config{Projects: s.Service.Projects.Configs()}.projectNames()
		return errors.Join(s.db.DropOtherProjects(ctx, named), s.db.Prune(ctx, retention), s.db.SweepFetched(ctx, retention))
	})
}

// every does a chore now, and again at about each interval or when told to. The jitter keeps replicas apart.
func (s *Server) every(ctx context.Context, what string, interval time.Duration, now <-chan struct{}, chore func() error) {
	s.chores.Go(func() {
		for failing := false; ctx.Err() == nil; {
			err := chore()
			if err != nil && !failing && ctx.Err() == nil {
				s.options.Log.Error("the server failed to "+what, zap.Error(err))
			}
			failing = err != nil
			select {
			case <-ctx.Done():
			case <-now:
			case <-time.After(interval - rand.N(interval/5)):
			}
		}
	})
}
