package bridge

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/diag"
)

const maxMessage = 512 << 20

// worker is a Python process that serves one call at a time. Each message is a
// line of JSON. Before it answers a call, a worker may ask any number of questions.
type worker struct {
	helper *helper
	conn   *net.UnixConn
	lines  *bufio.Scanner
	pid    int
	setup  []byte // What it was last told of the run.
}

func newWorker(h *helper, conn *net.UnixConn) *worker {
	w := &worker{helper: h, conn: conn, lines: bufio.NewScanner(conn)}
	w.lines.Buffer(nil, maxMessage)
	return w
}

// call is one request to a worker.
type call struct {
	codec
	request *value.Dict
	// scope is the variables that the plugin may ask for.
	scope value.Scope
	// serve, if set, answers the questions that are not about variables.
	serve func(question string, args *value.Dict) (value.Value, error)
	// warn and print, if set, take the place of the Bridge's.
	warn, print func(string)
	// failure is the last error that a question met, which the plugin may have let through.
	failure error
}

// callInTurn lets a call that arises within another go at once, since that one waits
// for it. They are told by their context: a renderer has one for all that it does.
func (b *Bridge) callInTurn(ctx context.Context, turns *semaphore.Weighted, c *call) (value.Value, error) {
	if _, nested := b.calling.LoadOrStore(ctx, true); !nested {
		defer b.calling.Delete(ctx)
		if err := turns.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer turns.Release(1)
	}
	return b.call(ctx, c)
}

func (b *Bridge) call(ctx context.Context, c *call) (value.Value, error) {
	request, err := c.marshal(c.request)
	if err != nil {
		return nil, err
	}
	setup, err := b.setup()
	if err != nil {
		return nil, err
	}
	w, err := b.pool.get()
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(setup, w.setup) {
		w.setup, request = setup, append(bytes.Clone(setup), request...)
	}
	stop := context.AfterFunc(ctx, func() { _ = w.conn.Close() })
	answer, err := b.converse(w, c, request)
	if !stop() || err != nil {
		w.end()
		return nil, cmp.Or(ctx.Err(), err)
	}
	b.pool.put(w)
	if raised := answer.Dict("error"); raised != nil {
		return nil, c.exception(raised)
	}
	return answer.Value("result"), nil
}

// setup is the message that tells a worker where plugins are, and the vault passwords.
func (b *Bridge) setup() ([]byte, error) {
	secrets := value.NewList()
	if keyring := b.Files.Keyring(); keyring != nil {
		for _, secret := range keyring.Secrets {
			for _, form := range secret.Forms() {
				secrets.Append(value.NewList(form.ID, string(form.Password)))
			}
		}
	}
	return new(codec).marshal(value.DictOf("op", "setup", "places", b.places(), "secrets", secrets))
}

func (b *Bridge) converse(w *worker, c *call, say []byte) (*value.Dict, error) {
	if c.warn == nil {
		c.warn, c.print = b.Warn, b.Print
	}
	for {
		if len(say) > 0 {
			_, _ = w.conn.Write(say) // The read below says why a worker is gone.
		}
		heard, err := w.read(&c.codec)
		if err != nil {
			return nil, err
		}
		say = nil
		switch kind := value.Str(heard.Value("kind")); kind {
		case "answer":
			return heard, nil
		case "born":
			w.pid, _ = heard.Value("pid").(int)
		case "warn":
			warn := c.warn
			if value.Truth(heard.Value("loading")) {
				warn = b.Warn
			}
			warn(value.Str(heard.Value("text")))
		case "decrypted":
			b.Files.KeepSecret(value.Str(heard.Value("text")))
		case "print":
			c.print(value.Str(heard.Value("text")))
		default:
			if say, err = c.reply(kind, heard); err != nil {
				c.failure = err
				say, _ = c.marshal(value.DictOf("error", err.Error()))
			}
		}
	}
}

func (w *worker) read(c *codec) (*value.Dict, error) {
	if w.lines.Scan() {
		return c.unmarshal(w.lines.Bytes())
	}
	switch err := w.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("its result is over the limit of %d MiB", maxMessage>>20)
	case w.pid == 0:
		return nil, diag.Errorf(diag.Pos{}, "ansible-core did not start: %s", cmp.Or(w.helper.startupError(), cmp.Or(err, io.EOF).Error())).
			WithHint("see whether `ansible-playbook --version` works")
	}
	return nil, &Error{message: "the Python process that ran it died"}
}

// end stops a worker and what it has started. The helper keeps its id from being used again.
func (w *worker) end() {
	_ = w.conn.Close()
	if w.pid > 0 {
		_ = syscall.Kill(-w.pid, syscall.SIGKILL)
	}
}

func (c *call) reply(question string, args *value.Dict) ([]byte, error) {
	var v value.Value
	var err error
	found := true
	switch id, _ := args.Value("mapping").(int); {
	case question == "withheld" && args.Has("path"):
		err = withheld.Read(value.Str(args.Value("path")))
	case question == "withheld":
		err = withheld.Variable(value.Str(args.Value("variable")))
	case question != "get" && question != "keys" && c.serve != nil:
		v, err = c.serve(question, args)
	case id < 0 || id > len(c.lent) || id == 0 && c.scope == nil:
		err = errors.New("these variables belong to an earlier call")
	case question == "keys" && id == 0:
		v = value.ListOf(c.scope.Names())
	case question == "keys":
		v = value.NewList(c.lent[id-1].Keys()...)
	case id == 0:
		v, found = c.scope.Var(value.Str(args.Value("key")))
	default:
		v, found = c.lent[id-1].Lookup(args.Value("key"))
	}
	if err != nil {
		return nil, err
	}
	c.lazy = true
	return c.marshal(value.DictOf("found", found, "value", v))
}

func (c *call) exception(raised *value.Dict) error {
	text := func(key string) string { s, _ := raised.Value(key).(string); return s }
	e := &Error{message: text("message"), traceback: text("traceback"), plugin: text("plugin"), result: raised.Dict("result")}
	switch text("class") {
	case "undefined":
		e.cause = jinja.ErrUndefined
	case "unreachable":
		e.cause = &remote.Error{Class: remote.Transient, Err: errors.New(e.message)}
	case "file":
		if withheld.InJob() {
			e.message += "\n" + withheld.Hint
		}
	case "relayed":
		return cmp.Or(c.failure, error(e))
	}
	return e
}
