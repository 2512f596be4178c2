// Package charset decodes text, by its byte order mark or by the name that Python gives its encoding.
package charset

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// UTF8 turns a file into UTF-8 by its byte order mark, if it has one.
func UTF8(data []byte) []byte {
	decoded, _, _ := transform.Bytes(utf.BOMOverride(transform.Nop), data) // It replaces what it can't read.
	return decoded
}

// Charset is an encoding. The zero Charset is UTF-8, and lets any bytes through.
type Charset struct {
	name     string
	encoding encoding.Encoding
	ascii    bool
}

// ErrUnsupported is wrapped by the errors of an encoding, or a character of one, that Python may yet know.
var ErrUnsupported = errors.New("not supported")

// named has the encodings that charmap doesn't know under Python's names for them.
var named = sync.OnceValue(func() map[string]encoding.Encoding {
	byName := map[string]encoding.Encoding{}
	for names, found := range map[string]encoding.Encoding{
		"utf8 u8 utf ascii usascii": nil,
		"utf8sig":                   utf.UTF8BOM,
		"utf16":                     utf.UTF16(utf.LittleEndian, utf.UseBOM),
		"utf16le":                   utf.UTF16(utf.LittleEndian, utf.IgnoreBOM),
		"utf16be":                   utf.UTF16(utf.BigEndian, utf.IgnoreBOM),
		"utf32":                     utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"utf32le":                   utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
		"utf32be":                   utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		"latin1 latin l1":           charmap.ISO8859_1,
		"latin2 l2":                 charmap.ISO8859_2,
		"latin9 l9":                 charmap.ISO8859_15,
		"macroman":                  charmap.Macintosh,

		"shiftjis sjis cp932 ms932 mskanji cp31j": japanese.ShiftJIS,
		"eucjp ujis":             japanese.EUCJP,
		"iso2022jp":              japanese.ISO2022JP,
		"euckr cp949 ms949 uhc":  korean.EUCKR,
		"gbk gb2312 cp936 euccn": simplifiedchinese.GBK,
		"gb18030":                simplifiedchinese.GB18030,
		"big5 cp950 big5hkscs":   traditionalchinese.Big5,
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = found
		}
	}
	return byName
})

// Find returns the encoding of that name. No name means UTF-8.
func Find(name string) (Charset, error) {
	key := cmp.Or(simplify(name), "utf8")
	if found, ok := named()[key]; ok {
		return Charset{name, found, strings.HasSuffix(key, "ascii")}, nil
	}
	for _, found := range charmap.All {
		if simplify(fmt.Sprint(found)) == key {
			return Charset{name: name, encoding: found}, nil
		}
	}
	return Charset{}, fmt.Errorf("the encoding %q is %w: use one such as utf-8, utf-16, latin-1, cp1252, shift_jis or gbk", name, ErrUnsupported)
}

func simplify(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	for _, prefix := range []string{"ibmcodepage", "windowscodepage", "windows", "ibm"} {
		if number, ok := strings.CutPrefix(name, prefix); ok {
			return "cp" + number
		}
	}
	return name
}

// Decode turns data into text. It fails on bytes that stand for no character.
func (c Charset) Decode(data []byte) (string, error) {
	if c.encoding == nil {
		return string(data), nil
	}
	text, err := c.encoding.NewDecoder().String(string(data))
	if err == nil && strings.ContainsRune(text, unicode.ReplacementChar) {
		if again, _ := c.Encode(text); string(again) != string(data) {
			err = errors.New("it has bytes that stand for no character")
		}
	}
	if err != nil {
		return "", fmt.Errorf("the text is not valid %s: %w", c.name, err)
	}
	return text, nil
}

// Encode turns text into bytes, and fails on a character that the encoding lacks.
func (c Charset) Encode(text string) (data []byte, err error) {
	if data = []byte(text); c.encoding != nil {
		data, err = c.encoding.NewEncoder().Bytes(data)
	}
	if err != nil || c.ascii && strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil, fmt.Errorf("the text has a character that is %w in %s", ErrUnsupported, c.name)
	}
	return data, nil
}

// ErrInvalid is the error of a Reader whose content is not in its encoding.
var ErrInvalid = encoding.ErrInvalidUTF8

// Reader decodes content as it is read. Like Python, it checks a whole block before it returns any of it.
func (c Charset) Reader(content io.Reader) io.Reader {
	decoder := encoding.UTF8Validator
	if c.encoding != nil {
		decoder = c.encoding.NewDecoder()
	}
	return bufio.NewReaderSize(checkedBlocks{c, transform.NewReader(content, decoder)}, 8192)
}

type checkedBlocks struct {
	Charset
	text io.Reader
}

func (r checkedBlocks) Read(into []byte) (int, error) {
	n, err := io.ReadFull(r.text, into)
	switch {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return 0, err
	case r.encoding != nil && bytes.Contains(into[:n], []byte("\ufffd")),
		r.ascii && bytes.ContainsFunc(into[:n], func(r rune) bool { return r > unicode.MaxASCII }):
		return 0, ErrInvalid
	}
	return n, nil
}
