package cli

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// printHosts lists a server's hosts as it last found them, for a caller that has no route to them.
func (f *serverFlag) printHosts(ctx context.Context, patterns []string, asJSON bool) error {
	hosts, err := f.hosts(ctx)
	if err != nil {
		return err
	}
	hosts = slices.DeleteFunc(hosts, func(h *controllerv1.Host) bool {
		return len(patterns) > 0 && !slices.Contains(patterns, "all") && !identity.MatchAny(patterns, h.GetName())
	})
	rows, objects := [][]string{{"HOST", "ADDRESS", "VERSION", "EXPIRES", "LAST SEEN", "LABELS", "PROBLEM"}}, []string{}
	for _, h := range hosts {
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(h.GetLabels())) {
			labels = append(labels, key+"="+h.GetLabels()[key])
		}
		rows = append(rows, []string{
			h.GetName(), report.HostPlace(h), cmp.Or(h.GetVersion(), "-"),
			when(h.GetCertificateExpires(), time.DateOnly), when(h.GetLastSeen(), timeLayout), cmp.Or(strings.Join(labels, ","), "-"), problemOf(h),
		})
		objects = append(objects, string(report.AppendJSON(nil, h.ProtoReflect())))
	}
	if asJSON {
		_, err = os.Stdout.Write(report.InertJSON([]byte("[" + strings.Join(objects, ",\n") + "]\n")))
	} else {
		err = printTable(rows)
	}
	if err == nil && slices.ContainsFunc(hosts, func(h *controllerv1.Host) bool { return h.GetProblem() != "" }) {
		return exitWith(engine.ExitUnreachable, nil)
	}
	return err
}

func problemOf(h *controllerv1.Host) string {
	if h.GetProblem() == "" && len(h.GetTroubles()) > 0 {
		return "degraded: " + strings.Join(h.GetTroubles(), "; ")
	}
	return h.GetProblem()
}

func when(t *timestamppb.Timestamp, layout string) string {
	if t == nil {
		return "-"
	}
	return t.AsTime().Local().Format(layout)
}
