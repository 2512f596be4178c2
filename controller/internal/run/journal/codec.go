package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pyjson"
)

// Values are stored in a form of their own, since JSON has no dates, tuples, raw bytes or keys other than text.
const (
	tagNone byte = iota
	tagFalse
	tagTrue
	tagInt
	tagBig
	tagFloat
	tagText
	tagList
	tagTuple
	tagDict
	tagDate
	tagOther
)

var errMalformed = errors.New("a record is malformed")

// encoder appends to data.
type encoder struct {
	data []byte
	// lossy says that a value had no form here, and is only described.
	lossy bool
}

var encoders = sync.Pool{New: func() any { return &encoder{} }}

// newEncoder gives one from encoders, which has room already.
func newEncoder() *encoder {
	e := encoders.Get().(*encoder)
	*e = encoder{data: e.data[:0]}
	return e
}

func (e *encoder) number(n int) { e.data = binary.AppendVarint(e.data, int64(n)) }

func (e *encoder) text(s string) {
	e.number(len(s))
	e.data = append(e.data, s...)
}

func (e *encoder) tag(tag byte) { e.data = append(e.data, tag) }

func (e *encoder) flag(set bool) {
	if set {
		e.tag(tagTrue)
	} else {
		e.tag(tagFalse)
	}
}

func (e *encoder) value(v value.Value, depth int) {
	if depth > pyjson.MaxDepth {
		e.lossy = true
		return
	}
	switch v := v.(type) {
	case nil:
		e.tag(tagNone)
	case bool:
		e.flag(v)
	case int:
		e.tag(tagInt)
		e.number(v)
	case *big.Int:
		e.tag(tagBig)
		e.text(v.String())
	case float64:
		e.tag(tagFloat)
		e.number(int(math.Float64bits(v)))
	case string:
		e.tag(tagText)
		e.text(v)
	case *value.List:
		e.items(tagList, v.Items(), depth)
	case value.Tuple:
		e.items(tagTuple, v, depth)
	case *value.Dict:
		e.tag(tagDict)
		e.number(v.Len())
		for key, item := range v.All() {
			e.value(key, depth+1)
			e.value(item, depth+1)
		}
	case value.Date:
		e.tag(tagDate)
		e.text(v.Time.Format(time.RFC3339Nano))
		e.flag(v.HasTime)
		e.flag(v.HasZone)
	default:
		e.tag(tagOther)
		e.text(value.Repr(v))
		e.lossy = true
	}
}

func (e *encoder) items(tag byte, items []value.Value, depth int) {
	e.tag(tag)
	e.number(len(items))
	for _, item := range items {
		e.value(item, depth+1)
	}
}

// decoder takes from data. After the first error it gives only zero values.
type decoder struct {
	data string
	err  error
}

func (d *decoder) fail() {
	d.err = errMalformed
	d.data = ""
}

func (d *decoder) number() int {
	n, size := binary.Varint([]byte(d.data[:min(len(d.data), binary.MaxVarintLen64)]))
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return int(n)
}

// count reads how many things follow, each of at least a byte.
func (d *decoder) count() int {
	n := d.number()
	if n < 0 || n > len(d.data) {
		d.fail()
		return 0
	}
	return n
}

func (d *decoder) text() string {
	n := d.count()
	text := d.data[:n]
	d.data = d.data[n:]
	return text
}

func (d *decoder) tag() byte {
	if d.data == "" {
		d.fail()
		return tagNone
	}
	tag := d.data[0]
	d.data = d.data[1:]
	return tag
}

func (d *decoder) flag() bool { return d.tag() == tagTrue }

func (d *decoder) value() value.Value {
	switch tag := d.tag(); tag {
	case tagFalse, tagTrue:
		return tag == tagTrue
	case tagInt:
		return d.number()
	case tagBig:
		if n, ok := new(big.Int).SetString(d.text(), 10); ok {
			return n
		}
	case tagFloat:
		return math.Float64frombits(uint64(d.number()))
	case tagText, tagOther:
		return d.text()
	case tagList:
		return value.NewList(d.items()...)
	case tagTuple:
		return value.Tuple(d.items())
	case tagDict:
		size := d.count()
		dict := value.NewDict(size)
		for range size {
			dict.Set(d.value(), d.value())
		}
		return dict
	case tagDate:
		moment, _ := time.Parse(time.RFC3339Nano, d.text())
		return value.Date{Time: moment, HasTime: d.flag(), HasZone: d.flag()}
	}
	return nil
}

func (d *decoder) items() []value.Value {
	items := make([]value.Value, d.count())
	for i := range items {
		items[i] = d.value()
	}
	return items
}

// Encode gives a value's stored form. It is exact for plain data; anything else comes back as its description.
func Encode(v value.Value) (encoded string, exact bool) {
	e := newEncoder()
	defer encoders.Put(e)
	e.value(v, 0)
	return string(e.data), !e.lossy
}

// Decode undoes Encode. The value belongs to the caller.
func Decode(encoded string) value.Value { return (&decoder{data: encoded}).value() }

const digestSize = 12

// Digest is equal for equal values, and never empty.
func Digest(values ...value.Value) string {
	e := newEncoder()
	defer encoders.Put(e)
	e.items(tagTuple, values, 0)
	sum := sha256.Sum256(e.data)
	return string(sum[:digestSize])
}
