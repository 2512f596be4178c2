package projects

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/standardwebhooks"
	"github.com/drover-project/drover/controller/internal/server/store"
)

// WebhookRoute is where git hosts tell of a push.
const WebhookRoute = "POST /hooks/{project}"

const (
	// maxPayload is GitHub's own limit.
	maxPayload  = 25 << 20
	payloadTime = 30 * time.Second
	// maxSkew is how far the time in a GitLab signature may be from the server's.
	maxSkew       = 5 * time.Minute
	maxDeliveryID = 200
)

var errWrongSignature = errors.New("the signature is wrong, or there is no such project, or it has no secret named " + Webhook +
	" that was set for its repository")

// Webhooks serves WebhookRoute. A delivery only makes the server fetch what server.yml names, so its payload is never read.
// pace refuses an address that calls too often.
func (p *Projects) Webhooks(pace func(address string) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _, _ := net.SplitHostPort(r.RemoteAddr)
		if pace(from) != nil {
			http.Error(w, "too many calls; slow down", http.StatusTooManyRequests)
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(payloadTime))
		r.Body = http.MaxBytesReader(w, r.Body, maxPayload)
		code, err := p.receive(r)
		if err == nil {
			http.Error(w, "the project will be fetched", code)
			return
		}
		p.Log.Warn("webhook refused", zap.String("path", r.URL.Path), zap.String("from", from), zap.Error(err))
		if code == http.StatusServiceUnavailable {
			err = errors.New("the server could not reach its database; its log has the cause")
		}
		http.Error(w, err.Error(), code)
	})
}

func (p *Projects) receive(r *http.Request) (code int, err error) {
	project := r.PathValue("project")
	var secret []byte
	if config, ok := p.Config(project); ok {
		secret, err = p.secret(r.Context(), config, Webhook)
	}
	if errors.Is(err, store.ErrOtherRepository) { // A stranger learns no more than from a wrong signature.
		p.Log.Warn("a webhook's secret is not used", zap.Error(err))
	} else if err != nil {
		return http.StatusServiceUnavailable, err
	}
	delivery, err := verify(r.Header, r.Body, secret, time.Now())
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the payload is over %d MiB", maxPayload>>20)
	}
	if err != nil {
		return http.StatusUnauthorized, err
	}
	if delivery == "" || len(delivery) > maxDeliveryID {
		return http.StatusBadRequest, errors.New("the delivery needs an id, in X-GitHub-Delivery, webhook-id or Idempotency-Key")
	}
	err = p.Store.NotePush(r.Context(), project, delivery)
	switch {
	case errors.Is(err, store.ErrRepeated):
		return http.StatusConflict, errors.New("this delivery has come before, so nothing is done")
	case err != nil:
		return http.StatusServiceUnavailable, err
	}
	return http.StatusAccepted, nil
}

// verify checks that a delivery's sender knows the secret, and gives the delivery's id.
func verify(header http.Header, payload io.Reader, secret []byte, now time.Time) (delivery string, err error) {
	var offered []string
	var expected string
	signingKey := standardwebhooks.ParseKey(string(secret))
	switch {
	case header.Get("X-Hub-Signature-256") != "":
		delivery = header.Get("X-GitHub-Delivery")
		offered = header.Values("X-Hub-Signature-256")
		expected, err = gitHubSignature(payload, secret)
	case header.Get("Webhook-Signature") != "" && (header.Get("X-Gitlab-Token") == "" || len(signingKey) > 0):
		delivery = header.Get("Webhook-Id")
		offered = strings.Fields(strings.Join(header.Values("Webhook-Signature"), " "))
		expected, err = gitLabSignature(header, payload, signingKey, now)
	case header.Get("X-Gitlab-Token") != "":
		delivery = cmp.Or(header.Get("Idempotency-Key"), header.Get("X-Gitlab-Event-UUID"))
		offered = header.Values("X-Gitlab-Token")
		expected = string(secret)
	default:
		err = errors.New("the delivery is not signed; give the webhook a secret, or in GitLab a signing token")
	}
	matches := func(signature string) bool {
		return subtle.ConstantTimeCompare([]byte(signature), []byte(expected)) == 1
	}
	if err == nil && (len(secret) == 0 || !slices.ContainsFunc(offered, matches)) {
		err = errWrongSignature
	}
	return delivery, err
}

func gitHubSignature(payload io.Reader, secret []byte) (string, error) {
	mac := hmac.New(sha256.New, secret)
	_, err := io.Copy(mac, payload)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil)), err
}

func gitLabSignature(header http.Header, payload io.Reader, key []byte, now time.Time) (string, error) {
	stamp := header.Get("Webhook-Timestamp")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > maxSkew {
		return "", fmt.Errorf("webhook-timestamp must be within %s of the server's clock", maxSkew)
	}
	if len(key) == 0 {
		return "", errWrongSignature
	}
	return standardwebhooks.Sign(key, header.Get("Webhook-Id"), stamp, payload)
}
