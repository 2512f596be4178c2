package facts

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

const notAvailable = "NA"

// Distribution is the host's operating system, under Ansible's names. What is
// unknown is "NA", but for MinorVersion, which is then empty.
type Distribution struct {
	Name, Family                        string
	Version, MajorVersion, MinorVersion string
	Release                             string

	file, variety string
}

// ReadDistribution tells which system this host runs.
func ReadDistribution() Distribution { return tree("").distribution() }

func (t tree) osRelease() map[string]string {
	if release := t.settings("/etc/os-release"); len(release) > 0 {
		return release
	}
	return t.settings("/usr/lib/os-release")
}

// knownSystem gives the name and family for an ID of os-release.
func knownSystem(id string) (name, family string) {
	for family, names := range map[string]map[string]string{
		"Debian": {"debian": "Debian", "raspbian": "Debian", "ubuntu": "Ubuntu", "linuxmint": "Linux Mint", "kali": "Kali",
			"pop": "Pop!_OS", "devuan": "Devuan", "parrot": "Parrot", "neon": "KDE neon", "cumulus-linux": "Cumulus Linux"},
		"RedHat": {"rhel": "RedHat", "centos": "CentOS", "fedora": "Fedora", "rocky": "Rocky", "almalinux": "AlmaLinux",
			"ol": "OracleLinux", "amzn": "Amazon", "cloudlinux": "CloudLinux", "scientific": "Scientific", "eurolinux": "EuroLinux",
			"virtuozzo": "Virtuozzo", "alinux": "Alibaba", "openEuler": "openEuler", "miraclelinux": "MIRACLE"},
		"Suse": {"suse": "SUSE", "sles": "SLES", "sled": "SLED", "sles_sap": "SLES_SAP", "sl-micro": "SL-Micro", "opensuse": "openSUSE",
			"opensuse-leap": "openSUSE Leap", "opensuse-tumbleweed": "openSUSE Tumbleweed", "opensuse-microos": "openSUSE MicroOS"},
		"Alpine":    {"alpine": "Alpine"},
		"Archlinux": {"arch": "Archlinux", "manjaro": "Archlinux"},
		"Gentoo":    {"gentoo": "Gentoo"},
		"Flatcar":   {"flatcar": "Flatcar"},
	} {
		if name, ok := names[id]; ok {
			return name, family
		}
	}
	return "", ""
}

func (t tree) distribution() Distribution {
	release := t.osRelease()
	d := Distribution{Version: release["VERSION_ID"], Release: codename(release), file: "/etc/os-release"}
	d.Name, d.Family = knownSystem(release["ID"])
	for like := range strings.FieldsSeq(release["ID_LIKE"]) {
		_, family := knownSystem(like)
		d.Family = cmp.Or(d.Family, family)
	}
	d.Name = cmp.Or(d.Name, release["NAME"], "OtherLinux")
	d.Family = cmp.Or(d.Family, d.Name)
	d.variety = d.Family
	switch d.Family {
	case "Debian":
		if point := t.text("/etc/debian_version"); d.Name == "Debian" && strings.HasPrefix(point, d.Version+".") {
			d.Version, d.MinorVersion = point, field(point, ".", 1)
		} else if d.Version == "" {
			d.Version = point
		}
	case "RedHat":
		t.refineRedHat(&d, release)
	case "Suse":
		d.variety = "SUSE"
		if d.Name != "openSUSE Tumbleweed" {
			d.Release = cmp.Or(field(d.Version, ".", 1), "0")
		}
		if d.Name == "SLES" && strings.HasSuffix(t.target("/etc/products.d/baseproduct"), "SLES_SAP.prod") {
			d.Name = "SLES_SAP"
		}
	case "Alpine":
		d.Version, d.file = cmp.Or(t.text("/etc/alpine-release"), d.Version), "/etc/alpine-release"
	}
	d.Version = cmp.Or(d.Version, notAvailable)
	d.MajorVersion = field(d.Version, ".", 0)
	if _, stated := release["VERSION_CODENAME"]; !stated && d.Family != "Suse" {
		d.Release = cmp.Or(d.Release, notAvailable)
	}
	return d
}

func codename(release map[string]string) string {
	if name, stated := release["VERSION_CODENAME"]; stated {
		return name
	}
	return cmp.Or(release["UBUNTU_CODENAME"], inParentheses(release["VERSION"]))
}

func inParentheses(text string) string { return field(field(text, "(", 1), ")", 0) }

func (t tree) refineRedHat(d *Distribution, release map[string]string) {
	line := t.text("/etc/redhat-release")
	switch {
	case d.Name == "Amazon":
		d.variety, d.MinorVersion = d.Name, cmp.Or(field(d.Version, ".", 1), notAvailable)
		return
	case d.Name == "OracleLinux":
		d.file, d.variety = "/etc/oracle-release", d.Name
		return
	case release["NAME"] == "CentOS Stream":
		d.file, d.variety, d.Release = "/etc/centos-release", d.Name, "Stream"
		return
	case d.Name == "CentOS": // Its os-release has only the major version.
		exact := strings.Split(field(field(line, " release ", 1), " ", 0), ".")
		d.Version = cmp.Or(strings.Join(exact[:min(2, len(exact))], "."), d.Version)
	}
	d.file = "/etc/redhat-release"
	if d.Name != "Fedora" {
		d.Release = cmp.Or(d.Release, inParentheses(line))
	}
}

func distributionFacts(_ context.Context, h *host) (sdk.Values, error) {
	d := h.distribution()
	facts := sdk.NewValues("distribution", d.Name, "distribution_release", d.Release, "distribution_version", d.Version,
		"distribution_major_version", d.MajorVersion, "distribution_file_path", d.file,
		"distribution_file_variety", d.variety, "distribution_file_parsed", true, "os_family", d.Family)
	setIf(&facts, "distribution_file_search_string", map[string]string{"RedHat": "Red Hat", "OracleLinux": "Oracle Linux"}[d.Name])
	setIf(&facts, "distribution_minor_version", d.MinorVersion)
	return facts, nil
}

func lsbFacts(ctx context.Context, h *host) (sdk.Values, error) {
	file := h.settings("/etc/lsb-release")
	id, release, description, codename := file["DISTRIB_ID"], file["DISTRIB_RELEASE"], file["DISTRIB_DESCRIPTION"], file["DISTRIB_CODENAME"]
	switch program, err := h.task.LookPath("lsb_release"); {
	case id != "" || err != nil:
	case h.exists("/etc/debian_version"): // There the program only repeats os-release.
		os := h.osRelease()
		id, release, description, codename = capitalised(os["ID"]), cmp.Or(os["VERSION_ID"], "n/a"), os["PRETTY_NAME"], os["VERSION_CODENAME"]
	default:
		exit, err := h.task.Run(ctx, sdk.Command{Argv: []string{program, "-a"}})
		if err != nil {
			return nil, err
		}
		said := colonPairs(string(exit.Stdout))
		id, release, description, codename = said["Distributor ID"], said["Release"], strings.Trim(said["Description"], `"`), said["Codename"]
	}
	lsb := sdk.Values{}
	for pair := range slices.Chunk([]string{"id", id, "description", description, "release", release,
		"codename", codename, "major_release", field(release, ".", 0)}, 2) {
		setIf(&lsb, pair[0], pair[1])
	}
	return sdk.NewValues("lsb", lsb), nil
}

func capitalised(word string) string {
	n := min(1, len(word))
	return strings.ToUpper(word[:n]) + word[n:]
}

// colonPairs reads lines of "name: value".
func colonPairs(text string) map[string]string {
	pairs := map[string]string{}
	for line := range strings.Lines(text) {
		if name, text, ok := strings.Cut(line, ":"); ok {
			pairs[strings.TrimSpace(name)] = strings.TrimSpace(text)
		}
	}
	return pairs
}
