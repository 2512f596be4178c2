package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/diag"
)

// These keep a message under the 20 kB that Standard Webhooks asks for, and a Slack block under its 3,000 characters.
const maxHosts, maxHostName, maxSlackText = 20, 128, 2900

// Message has names and counts alone. No output, diff, input or error is in it, so it needs no masking.
type Message struct {
	Event Event     `json:"-"`
	Time  time.Time `json:"-"`

	SavedJob string `json:"saved_job"`
	Schedule string `json:"schedule,omitempty"`
	// A schedule that could not launch has no job.
	JobID    string `json:"job_id,omitempty"`
	URL      string `json:"url,omitempty"`
	Commit   string `json:"commit,omitempty"`
	State    string `json:"state,omitempty"`
	ExitCode *int32 `json:"exit_code,omitempty"`
	// Hosts are those that failed, have newly drifted, or are in the plan.
	Hosts     []string `json:"hosts,omitempty"`
	HostCount int      `json:"host_count"`
	// Plan is the digest to approve.
	Plan    string    `json:"plan,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Link gives the address of the web page that a message is about. It is nil on a server with no page.
type Link func(Message) string

// Add gives the message with its URL.
func (link Link) Add(m Message) Message {
	if link != nil {
		m.URL = link(m)
	}
	return m
}

// Deliveries gives one for each notification that is for the message.
func (all Notifications) Deliveries(m Message) (deliveries []store.Delivery) {
	hosts := m.Hosts
	m.HostCount = len(hosts)
	m.Hosts = nil
	for _, host := range hosts[:min(len(hosts), maxHosts)] {
		m.Hosts = append(m.Hosts, fmt.Sprintf("%.*s", maxHostName, host))
	}
	for _, n := range all {
		if !n.wants(m) {
			continue
		}
		payload := object{"type": m.Event, "timestamp": m.Time.UTC(), "data": m}
		if n.Format == formatSlack {
			payload = m.forSlack()
		}
		body, _ := json.Marshal(payload) // All its types have an encoding.
		deliveries = append(deliveries, store.Delivery{Notification: n.Name, Body: body})
	}
	return deliveries
}

type object = map[string]any

// forSlack keeps hosts' names to a block of plain text, in which nothing is a link or a mention. Services that
// take Slack's format but know no blocks show text, which has only the server's own words and names that it has checked.
func (m Message) forSlack() object {
	text := m.summary()
	if m.URL != "" {
		text += " <" + escapeSlack(m.URL) + "|" + m.linkText() + ">"
	}
	blocks := []object{{"type": "section", "text": object{"type": "mrkdwn", "text": text, "verbatim": true}}}
	if len(m.Hosts) > 0 {
		hosts := escapeSlack(strings.Join(m.Hosts, ", "))
		if more := m.HostCount - len(m.Hosts); more > 0 {
			hosts += fmt.Sprintf(" and %d more", more)
		}
		plain := object{"type": "plain_text", "text": fmt.Sprintf("%.*s", maxSlackText, hosts), "emoji": false}
		blocks = append(blocks, object{"type": "section", "text": plain})
	}
	return object{"text": text, "blocks": blocks, "unfurl_links": false}
}

func (m Message) linkText() string {
	switch {
	case m.Event == Approval:
		return "Review the plan"
	case m.Event == Drift:
		return "See the drift"
	case m.JobID == "":
		return "See why"
	}
	return "Open the job"
}

func escapeSlack(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

func (m Message) summary() string {
	name, hosts := "`"+m.SavedJob+"`", diag.Count(m.HostCount, "host")
	switch {
	case m.Event == Recovery:
		return fmt.Sprintf("%s has succeeded again, in job %s.", name, m.JobID)
	case m.Event == Drift:
		return fmt.Sprintf("%s has found new drift on %s, in job %s. `drover drift` shows it.", name, hosts, m.JobID)
	case m.Event == Approval:
		return fmt.Sprintf("%s has a plan for %s that waits for approval: `drover approve %s`.", name, hosts, m.Plan)
	case m.JobID == "":
		return fmt.Sprintf("The schedule `%s` could not launch %s. `drover schedules` says why.", m.Schedule, name)
	case m.State == "lost":
		return fmt.Sprintf("%s was lost while it ran, in job %s.", name, m.JobID)
	case m.HostCount > 0:
		return fmt.Sprintf("%s has failed on %s, in job %s.", name, hosts, m.JobID)
	}
	return fmt.Sprintf("%s has failed, in job %s.", name, m.JobID)
}
