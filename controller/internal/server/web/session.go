package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
)

const (
	sessionLife   = 12 * time.Hour
	sessionCookie = "session"
)

// SignInURL puts the secret after the #, which reaches no proxy's log and no link previewer.
func (s *Site) SignInURL(secret, jobID string) string {
	link := s.origin.String() + "/signin"
	if jobID != "" {
		link += "?next=" + jobPath(jobID)
	}
	return link + "#" + secret
}

// cookieName holds the port, since browsers share cookies between all the ports of a host.
func (s *Site) cookieName(kind string) string {
	name := "drover-" + kind + s.origin.Port()
	if s.origin.Scheme == "https" {
		return "__Host-" + name
	}
	return name
}

// setCookie is Lax, so that a link from a CI log opens signed in. No GET changes anything.
func (s *Site) setCookie(v *visit, kind, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: s.cookieName(kind), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: s.origin.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

func (s *Site) dropCookie(v *visit, kind string) { s.setCookie(v, kind, "", -time.Second) }

func (s *Site) cookie(v *visit, kind string) string {
	if cookie, err := v.Cookie(s.cookieName(kind)); err == nil {
		return cookie.Value
	}
	return ""
}

func (s *Site) callerOf(v *visit) (*access.Caller, error) {
	secret := s.cookie(v, sessionCookie)
	if secret == "" {
		return nil, status.Error(codes.Unauthenticated, "")
	}
	stored, err := s.Service.Store.Pass(v.Context(), store.Session, secret)
	if errors.Is(err, store.ErrNotFound) {
		return nil, status.Error(codes.Unauthenticated, "your session has ended")
	}
	var proof access.Proof
	if err == nil {
		err = json.Unmarshal(stored, &proof)
	}
	if err != nil {
		return nil, err
	}
	return s.Admit(proof)
}

func (s *Site) beginSession(v *visit, proof access.Proof, life time.Duration, next string) error {
	caller, err := s.Admit(proof)
	if err != nil {
		return err
	}
	stored, err := json.Marshal(proof)
	if err != nil {
		return err
	}
	secret, err := s.Service.Store.CreatePass(v.Context(), store.Session, stored, life)
	if err != nil {
		return err
	}
	s.setCookie(v, sessionCookie, secret, life)
	s.Log.Info("signed in", zap.String("caller", caller.Name), zap.String("from", v.address()))
	if next == "/jobs" && onlyLaunches(caller) {
		next = savedPath
	}
	return v.redirect(next)
}

// spendLink gives a session that can't outlast the certificate or token which asked for the link.
func (s *Site) spendLink(v *visit) error {
	stored, err := s.Service.Store.SpendPass(v.Context(), store.SignInLink, v.PostFormValue("link"))
	if errors.Is(err, store.ErrNotFound) {
		return status.Error(codes.Unauthenticated, "that link has been used, or has expired")
	}
	var proof access.Proof
	if err == nil {
		err = json.Unmarshal(stored, &proof)
	}
	if err != nil {
		return err
	}
	return s.beginSession(v, proof, min(sessionLife, time.Until(proof.Until)), nextPage(v.PostFormValue("next")))
}

func (s *Site) signOut(v *visit) error {
	if _, err := s.Service.Store.SpendPass(v.Context(), store.Session, s.cookie(v, sessionCookie)); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	s.dropCookie(v, sessionCookie)
	return v.redirect("/signin")
}

var ownPage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/(hosts|drift|plans(/\w+)?|jobs(/\w+(/again|/resume)?)?|saved(/\w[\w.-]*){0,2})$`)
})

// nextPage keeps a sign-in from leading anywhere but to one of the site's pages.
func nextPage(asked string) string {
	if u, err := url.Parse(asked); err == nil && ownPage().MatchString(u.Path) {
		return (&url.URL{Path: u.Path, RawQuery: u.Query().Encode(), Fragment: u.Fragment, RawFragment: u.RawFragment}).String()
	}
	return "/jobs"
}

func (s *Site) signInPage(v *visit) error {
	return s.showSignIn(v, http.StatusOK, "", v.FormValue("next"))
}

func (s *Site) showSignIn(v *visit, code int, problem, next string) error {
	view := struct{ Problem, Next, Provider, Job string }{Problem: problem, Next: nextPage(next), Job: v.jobID()}
	if s.provider != nil {
		view.Provider = s.provider.host()
	}
	if view.Next != jobPath(view.Job) { // It goes into a command that people paste.
		view.Job = ""
	}
	return render(v, code, "signin", "Sign in", view)
}

func (s *Site) showRefusal(v *visit, code int, message string) {
	if v.caller == nil && (code == http.StatusUnauthorized || code == http.StatusForbidden) {
		next := v.URL.RequestURI()
		if v.Method == http.MethodPost {
			next = v.PostFormValue("next")
		}
		_ = s.showSignIn(v, code, message, next)
		return
	}
	_ = render(v, code, "refusal", http.StatusText(code), message)
}
