package debian

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
)

// offer is what apt can install under one name. A virtual package has no versions.
type offer struct {
	candidate string
	versions  []string // Newest first.
	// source is the list that the installed version comes from.
	source string
}

// readOffers asks apt about names. Those that it has never heard of are left out.
func readOffers(ctx context.Context, t *sdk.Task, release string, names []string) (map[string]*offer, error) {
	if len(names) == 0 {
		return nil, nil
	}
	// Without Pattern-Only, an unknown name would be tried as a regular expression.
	argv := []string{"apt-cache", "-o", "APT::Cmd::Pattern-Only=true"}
	if release != "" {
		argv = append(argv, "-t", release)
	}
	out, err := tool.Query(ctx, t, slices.Concat(argv, []string{"policy", "--"}, names)...)
	return parseOffers(out), err
}

func parseOffers(policy string) map[string]*offer {
	offers := map[string]*offer{}
	current, atInstalled := &offer{}, false
	for line := range strings.Lines(policy) {
		words := strings.Fields(line)
		switch indent := len(line) - len(strings.TrimLeft(line, " ")); {
		case len(words) == 1 && indent == 0:
			current = &offer{}
			offers[strings.TrimSuffix(words[0], ":")] = current
		case len(words) < 2:
		case words[0] == "Candidate:" && words[1] != "(none)":
			current.candidate = words[1]
		case words[0] == "***":
			current.versions, atInstalled = append(current.versions, words[1]), true
		case indent == 5 && isNumber(words[1]):
			current.versions, atInstalled = append(current.versions, words[0]), false
		case indent > 5 && atInstalled && current.source == "":
			current.source = strings.Join(words[1:], " ")
		}
	}
	return offers
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

// readOrigins returns who publishes each of apt's lists.
func readOrigins(ctx context.Context, t *sdk.Task) (map[string]string, error) {
	out, err := tool.Query(ctx, t, "apt-cache", "policy")
	origins, list := map[string]string{}, ""
	for line := range strings.Lines(out) {
		first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if isNumber(first) {
			list = strings.Join(strings.Fields(rest), " ")
		} else if _, origin, ok := strings.Cut(","+rest, ",o="); ok && first == "release" {
			origins[list], _, _ = strings.Cut(origin, ",")
		}
	}
	return origins, err
}

// Installed describes each installed package, for package_facts. It is empty on a host without apt.
func Installed(ctx context.Context, t *sdk.Task) ([]sdk.Values, error) {
	if _, err := t.LookPath("apt-cache"); err != nil {
		return nil, nil
	}
	db, err := readDatabase()
	if err != nil {
		return nil, err
	}
	var names []string
	for name, r := range db.records {
		if r.hasFiles(false) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	origins, err := installedOrigins(ctx, t, names)
	packages := make([]sdk.Values, len(names))
	for i, name := range names {
		r := db.records[name]
		packages[i] = sdk.NewValues("name", name, "version", r.version(), "arch", r.arch, "category", r.field("Section"), "origin", origins[name], "source", "apt")
	}
	return packages, err
}

// installedOrigins asks its two questions at once, since each may have to read all of apt's lists.
func installedOrigins(ctx context.Context, t *sdk.Task, names []string) (map[string]string, error) {
	var byList map[string]string
	var group errgroup.Group
	group.Go(func() (err error) {
		byList, err = readOrigins(ctx, t)
		return err
	})
	offers, err := readOffers(ctx, t, "", names)
	err = cmp.Or(group.Wait(), err)
	origins := map[string]string{}
	for name, o := range offers {
		origins[name] = byList[o.source]
	}
	return origins, err
}
