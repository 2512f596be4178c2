// Package standardwebhooks signs as Standard Webhooks 1.0 says. Notifications and GitLab's deliveries both follow it.
package standardwebhooks

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"strings"
)

// KeyPrefix starts a key, whose rest is in base64.
const KeyPrefix = "whsec_"

// ParseKey is empty for text that is no key.
func ParseKey(text string) []byte {
	encoded, marked := strings.CutPrefix(text, KeyPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !marked {
		return nil
	}
	return key
}

// Sign gives the value of the header webhook-signature. Its error is the body's.
func Sign(key []byte, id, timestamp string, body io.Reader) (string, error) {
	mac := hmac.New(sha256.New, key)
	_, err := io.Copy(mac, io.MultiReader(strings.NewReader(id+"."+timestamp+"."), body))
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)), err
}
