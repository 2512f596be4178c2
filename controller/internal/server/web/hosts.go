package web

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/ui/report"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// expiresSoon is well past the time when the server should have renewed a certificate.
const expiresSoon = 7 * 24 * time.Hour

type hostView struct {
	Name, Address, Version, State, Problem string
	Labels                                 map[string]string
	Checked, LastSeen, Expires, Left       string
	Expiring                               bool

	key string
}

func describeHost(h *controllerv1.Host) hostView {
	view := hostView{
		Name: h.GetName(), Address: report.HostPlace(h), Version: h.GetVersion(), State: "reachable",
		Problem: h.GetProblem(), Labels: h.GetLabels(), LastSeen: stamp(h.GetLastSeen()), Expires: stamp(h.GetCertificateExpires()),
	}
	switch {
	case view.Problem != "":
		view.State = "unreachable"
	case len(h.GetTroubles()) > 0:
		view.State = "degraded"
		view.Problem = strings.Join(h.GetTroubles(), "; ")
	case view.LastSeen == "":
		view.State = "unchecked"
	}
	if view.Expires != "" {
		left := time.Until(h.GetCertificateExpires().AsTime())
		view.Left, view.Expiring = timeLeft(left), left < expiresSoon
	}
	return view
}

func timeLeft(left time.Duration) string {
	switch hours := int(left.Round(time.Hour).Hours()); {
	case left <= 0:
		return "expired"
	case hours < 2:
		return fmt.Sprintf("in %d min", int(left.Minutes())+1)
	case hours < 48:
		return fmt.Sprintf("in %d hours", hours)
	default:
		return fmt.Sprintf("in %d days", hours/24)
	}
}

var digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+`) })

// sortKey puts h2 before h10.
func sortKey(name string) string {
	return digits().ReplaceAllStringFunc(strings.ToLower(name), func(number string) string { return fmt.Sprintf("%020s", number) })
}

func (s *Site) checkHost(v *visit) error {
	if err := s.Service.CheckHost(v.Context(), v.caller, v.PostFormValue("host")); err != nil {
		return err
	}
	return sendJSON(v, struct{}{})
}

func (s *Site) hostsPage(v *visit) error {
	hosts, err := s.Service.Hosts(v.Context(), v.caller)
	if err != nil {
		return err
	}
	checked, err := s.Service.Store.LastChecks(v.Context())
	if err != nil {
		return err
	}
	var view struct {
		Hosts       []hostView
		Unreachable int
	}
	troubled := func(h hostView) int { return min(1, len(h.Problem)) }
	for _, h := range hosts {
		host := describeHost(h)
		host.Checked = stamp(checked[host.Name])
		host.key = sortKey(host.Name)
		view.Hosts = append(view.Hosts, host)
		if host.State == "unreachable" {
			view.Unreachable++
		}
	}
	slices.SortStableFunc(view.Hosts, func(a, b hostView) int {
		return cmp.Or(cmp.Compare(troubled(b), troubled(a)), cmp.Compare(a.key, b.key))
	})
	return render(v, http.StatusOK, "hosts", "Hosts", view)
}
