// Package web is a server's web page. It reaches jobs and hosts only through the
// service, as the API does, and keeps nothing in memory that another replica would lack.
package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/notify"
)

const (
	// contentPolicy allows the page's own files alone, and forbids its scripts to turn a string into markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; " +
		"base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	maxBody  = 256 << 10
	bodyTime = 30 * time.Second
	// maxSearches is how many searches, and comparisons of diffs, read the database at once.
	maxSearches = 4
)

// Options is all that a site is made from.
type Options struct {
	Config
	Service *api.Service
	Policy  *access.Policy
	// Admit finds the caller that a proof stands for now.
	Admit func(access.Proof) (*access.Caller, error)
	// Pace refuses a caller, or with none an address, that asks too often.
	Pace func(caller *access.Caller, address string) error
	Log  *zap.Logger
}

// Site is the page's http.Handler.
type Site struct {
	Options
	origin   *url.URL
	provider *provider // Nil without OIDC.
	routes   http.Handler
	searches *semaphore.Weighted
}

// New needs the options' URL to be set.
func New(options Options) (*Site, error) {
	s := &Site{Options: options, searches: semaphore.NewWeighted(maxSearches)}
	var err error
	if s.origin, err = parseOrigin(options.URL); err != nil {
		return nil, err
	}
	if s.provider, err = newProvider(options.OIDC, s.origin.String()+callbackPath); err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /assets/{name}", serveAsset)
	routes.Handle("GET /signin", s.open(s.signInPage))
	routes.Handle("POST /signin", s.open(s.spendLink))
	routes.Handle("POST /signout", s.open(s.signOut))
	if s.provider != nil {
		routes.Handle("GET /signin/oidc", s.open(s.leaveForProvider))
		routes.Handle("GET "+callbackPath, s.open(s.returnFromProvider))
	}
	routes.Handle("GET /{$}", http.RedirectHandler("/jobs", http.StatusSeeOther))
	routes.Handle("GET /", s.page(func(*visit) error { return status.Error(codes.NotFound, "there is no such page") }))
	routes.Handle("GET /jobs", s.page(s.jobsPage))
	routes.Handle("GET /hosts", s.page(s.hostsPage))
	routes.Handle("POST /hosts/check", s.data(s.checkHost))
	routes.Handle("GET /jobs/{id}", s.page(s.jobPage))
	routes.Handle("GET /jobs/{id}/feed", s.data(s.feed))
	routes.Handle("GET /jobs/{id}/cell", s.data(s.cell))
	routes.Handle("GET /jobs/{id}/text", s.data(s.cellText))
	routes.Handle("GET /jobs/{id}/search", s.data(s.search))
	routes.Handle("GET /jobs/{id}/diffs", s.data(s.diffs))
	routes.Handle("POST /jobs/{id}/cancel", s.data(s.cancel))
	routes.Handle("POST /jobs/{id}/answer", s.data(s.answer))
	routes.Handle("GET /jobs/{id}/again", s.page(s.againPage))
	routes.Handle("GET /jobs/{id}/resume", s.page(s.resumePage))
	routes.Handle("POST /jobs/{id}/resume", s.form(s.resume))
	routes.Handle("GET /saved", s.page(s.savedPage))
	routes.Handle("GET /saved/{project}/{job}", s.page(s.launchPage))
	routes.Handle("POST /saved/{project}/{job}", s.form(s.launch))
	routes.Handle("GET /plans", s.page(s.plansPage))
	routes.Handle("GET /plans/{plan}", s.page(s.planPage))
	routes.Handle("POST /plans/{plan}/approve", s.form(s.approve))
	routes.Handle("POST /plans/{plan}/apply", s.form(s.apply))
	routes.Handle("GET /drift", s.page(s.driftPage))
	s.routes = http.NewCrossOriginProtection().Handler(routes)
	return s, nil
}

// JobURL gives the link to a job.
func (s *Site) JobURL(id string) string { return s.origin.String() + jobPath(id) }

// NotificationURL gives the link to the page that a message is about.
func (s *Site) NotificationURL(m notify.Message) string {
	switch {
	case m.Event == notify.Approval:
		return s.origin.String() + planPath(m.Plan)
	case m.Event == notify.Drift:
		return s.origin.String() + driftPath(m.SavedJob, "")
	case m.JobID == "":
		return s.origin.String() + savedPath
	}
	return s.JobURL(m.JobID)
}

func jobPath(id string) string { return "/jobs/" + url.PathEscape(id) }

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTime))
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	}
	s.routes.ServeHTTP(w, r)
}

// visit is one request, and who made it.
type visit struct {
	*http.Request
	w      http.ResponseWriter
	caller *access.Caller
}

func (v *visit) jobID() string { return v.PathValue("id") }

func (v *visit) address() string {
	host, _, _ := net.SplitHostPort(v.RemoteAddr)
	return host
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.Request, to, http.StatusSeeOther)
	return nil
}

// A handler returns an error only while it has written nothing.
type handler func(*visit) error

// open serves anybody.
func (s *Site) open(serve handler) http.Handler {
	return s.handle(func(v *visit) error {
		if err := s.Pace(nil, v.address()); err != nil {
			return err
		}
		return serve(v)
	}, s.showRefusal)
}

// page serves people who have signed in, and asks the others to.
func (s *Site) page(serve handler) http.Handler { return s.handle(s.signedIn(serve), s.showRefusal) }

// form is page for what a form sends.
func (s *Site) form(serve handler) http.Handler {
	return s.page(func(v *visit) error {
		if err := v.ParseForm(); err != nil { // Its error may quote a part of a secret.
			return invalid("the form can't be read, or is over the limit of %d KiB", maxBody>>10)
		}
		return serve(v)
	})
}

// data is page for what scripts ask for.
func (s *Site) data(serve handler) http.Handler {
	return s.handle(s.signedIn(serve), func(v *visit, code int, message string) { http.Error(v.w, message, code) })
}

func (s *Site) signedIn(serve handler) handler {
	return func(v *visit) (err error) {
		v.caller, err = s.callerOf(v)
		if paced := s.Pace(v.caller, v.address()); paced != nil {
			return paced
		} else if err != nil {
			return err
		}
		return serve(v)
	}
}

func (s *Site) handle(serve handler, refuse func(v *visit, code int, message string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		if err := serve(v); err != nil {
			code, message := s.explain(v, err)
			refuse(v, code, message)
		}
	})
}

// explain keeps the server's own troubles for its log.
func (s *Site) explain(v *visit, err error) (code int, message string) {
	fields := []zap.Field{zap.String("route", v.Pattern), zap.String("from", v.address()), zap.Error(err)}
	if v.caller != nil {
		fields = append(fields, zap.String("caller", v.caller.Name))
	}
	known, isStatus := status.FromError(err)
	if !isStatus {
		if v.Context().Err() == nil && !errors.Is(err, context.Canceled) {
			s.Log.Error("page failed", fields...)
		}
		return http.StatusServiceUnavailable, "the server could not reach its database or its keys; its log has the cause"
	}
	code = httpStatus(known.Code())
	if (code == http.StatusUnauthorized || code == http.StatusForbidden) && known.Message() != "" {
		s.Log.Warn("page refused", fields...)
	}
	return code, known.Message()
}

func httpStatus(code codes.Code) int {
	switch code {
	case codes.Unauthenticated:
		return http.StatusUnauthorized
	case codes.PermissionDenied:
		return http.StatusForbidden
	case codes.NotFound:
		return http.StatusNotFound
	case codes.InvalidArgument:
		return http.StatusBadRequest
	case codes.FailedPrecondition, codes.AlreadyExists:
		return http.StatusConflict
	case codes.ResourceExhausted:
		return http.StatusTooManyRequests
	default:
		return http.StatusServiceUnavailable
	}
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
