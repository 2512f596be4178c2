// Package charset decodes text, by its byte order mark or by the name that Python gives its encoding.
package charset

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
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

// Find returns the Unicode or one-byte encoding of that name. No name means UTF-8.
func Find(name string) (Charset, error) {
	key := simplify(name)
	named := map[string]encoding.Encoding{
		"": nil, "utf8": nil, "ascii": nil, "usascii": nil, "utf8sig": utf.UTF8BOM,
		"utf16":   utf.UTF16(utf.LittleEndian, utf.UseBOM),
		"utf16le": utf.UTF16(utf.LittleEndian, utf.IgnoreBOM), "utf16be": utf.UTF16(utf.BigEndian, utf.IgnoreBOM),
		"utf32":   utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
		"utf32le": utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "utf32be": utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
		"latin1": charmap.ISO8859_1, "latin": charmap.ISO8859_1, "latin2": charmap.ISO8859_2, "latin9": charmap.ISO8859_15,
	}
	if found, ok := named[key]; ok {
		return Charset{name, found, strings.HasSuffix(key, "ascii")}, nil
	}
	for _, found := range charmap.All {
		if simplify(fmt.Sprint(found)) == key {
			return Charset{name: name, encoding: found}, nil
		}
	}
	return Charset{}, fmt.Errorf("the encoding %q is not supported: use UTF-8, UTF-16, UTF-32 or a one-byte encoding such as latin-1 or cp1252", name)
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

// Decode turns data into text. It fails where Encode would not give the same bytes back.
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
		return nil, fmt.Errorf("the text has a character that %s lacks", c.name)
	}
	return data, nil
}

// Reader decodes content as it is read.
func (c Charset) Reader(content io.Reader) io.Reader {
	if c.encoding == nil {
		return content
	}
	return c.encoding.NewDecoder().Reader(content)
}
