package access

import "time"

// Proof is what a caller has shown. A browser's session keeps it in place of any
// rights, so that each request is judged by the rules and revocations of the moment.
type Proof struct {
	Chain    [][]byte  `json:"chain,omitempty"` // Certificates in DER, or else:
	Identity *Identity `json:"identity,omitempty"`
	// Schedule is set in place of those for a job that the server has launched itself.
	Schedule string `json:"schedule,omitempty"`
	// Until is when the certificate or token expires.
	Until time.Time `json:"until"`
}
