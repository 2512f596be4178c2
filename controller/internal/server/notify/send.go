package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/queue"
	"github.com/drover-project/drover/controller/internal/server/standardwebhooks"
	"github.com/drover-project/drover/controller/internal/server/store"
)

const (
	timeout = 15 * time.Second
	// patience is for how long a delivery is tried again.
	patience = 24 * time.Hour
)

var (
	errGone    = errors.New("the webhook answered 410 Gone")
	errRemoved = errors.New("server.yml has this notification no longer")
)

// Sender makes deliveries. None of its errors has any part of a URL, a key or an answer.
type Sender struct {
	Store         *store.Store
	Notifications Notifications
	Log           *zap.Logger
}

// Deliver tries a delivery once. It is for queue.Worker.
func (s Sender) Deliver(ctx context.Context, id string) error {
	delivery, age, err := s.Store.TakeDelivery(ctx, id, 2*timeout)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	err = s.send(ctx, id, delivery)
	// A server that is stopping still notes what came of it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	log := s.Log.With(zap.String("notification", delivery.Notification), zap.String("id", id))
	switch {
	case err == nil:
		log.Info("notification delivered")
	case age > patience || errors.Is(err, errGone) || errors.Is(err, errRemoved):
		log.Error("a notification was given up", zap.Error(err))
	default:
		log.Warn("a notification failed, and will be tried again", zap.Error(err))
		return errors.Join(s.Store.ReleaseDelivery(ctx, id), queue.ErrTryAgain)
	}
	return s.Store.EndDelivery(ctx, id)
}

func (s Sender) send(ctx context.Context, id string, delivery store.Delivery) error {
	i := slices.IndexFunc(s.Notifications, func(n Notification) bool { return n.Name == delivery.Notification })
	if i < 0 {
		return errRemoved
	}
	request, err := s.Notifications[i].request(ctx, id, delivery.Body)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		return fmt.Errorf("the webhook answered %d, and redirects are not followed; put its new URL in url_file", code)
	case code == http.StatusGone:
		return errGone
	default:
		return fmt.Errorf("the webhook answered %d %s", code, http.StatusText(code))
	}
}

func (n Notification) request(ctx context.Context, id string, body []byte) (*http.Request, error) {
	address, urlErr := n.url()
	key, keyErr := n.key()
	if err := errors.Join(urlErr, keyErr); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, withoutAddress(err)
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "drover")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", now)
	if key != nil {
		signature, _ := standardwebhooks.Sign(key, id, now, bytes.NewReader(body)) // The body is in memory.
		request.Header.Set("Webhook-Signature", signature)
	}
	return request, nil
}

// withoutAddress gives the kind of a failure, since its own text quotes the URL.
func withoutAddress(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the name of the webhook's host could not be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the webhook's certificate is not trusted for its name; SSL_CERT_FILE names other CAs")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("call the webhook: %w", errno)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return fmt.Errorf("the webhook did not answer within %s", timeout)
	}
	return errors.New("the call to the webhook ended with no answer")
}
