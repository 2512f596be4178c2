// Package yaml reads and writes YAML as Ansible does: version 1.1, whose
// scalars differ from those of the 1.2 that most libraries follow.
package yaml

import (
	"bytes"
	"errors"
	"io"

	goyaml "go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Limits on one document.
const (
	// MaxDepth is how deep lists and mappings may nest, aliases included.
	MaxDepth = 200
	// MaxAliased is how much the aliases may stand for in all, counting each
	// value as 1 and each 64 bytes of text as 1 more.
	MaxAliased = 2_000_000
)

// Parser reads the user's files. Its zero value has no vault password and
// takes the last of duplicate keys without a word.
type Parser struct {
	// Decrypt opens a !vault value, when that is first used.
	Decrypt func(ciphertext []byte) ([]byte, error)
	// Duplicate hears of each repeated key. An error from it ends the parse.
	Duplicate func(*diag.Error) error
}

// Parse is Parser.Parse on the zero Parser.
func Parse(data []byte, path string) (value.Value, error) { return Parser{}.Parse(data, path) }

// Parse reads one of the user's files, as JSON or else as YAML. The result is
// frozen, knows its positions, and holds a *value.Template for each string with
// Jinja in it. An error is a *diag.Error.
func (p Parser) Parse(data []byte, path string) (value.Value, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if v, err := p.ParseJSON(data, path); err == nil {
		return v, nil
	}
	v, err := (&builder{Parser: p, path: path, authored: true}).single(data)
	return value.Freeze(v), err
}

// ParseData reads YAML of any origin. No string becomes a template, and the
// caller may change the result.
func ParseData(data []byte) (value.Value, error) { return new(builder).single(data) }

// ParseAllData is ParseData for a stream of any number of documents.
func ParseAllData(data []byte) ([]value.Value, error) {
	var b builder
	nodes, err := b.compose(data)
	if err != nil {
		return nil, err
	}
	documents := make([]value.Value, len(nodes))
	for i, node := range nodes {
		if documents[i], err = b.document(node); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

func (b *builder) single(data []byte) (value.Value, error) {
	nodes, err := b.compose(data)
	switch {
	case err != nil || len(nodes) == 0:
		return nil, err
	case len(nodes) > 1:
		return nil, b.errorf(nodes[1], "a second YAML document starts here, and only one is allowed").
			WithHint("remove this `---` line, or move what follows it to a file of its own")
	}
	return b.document(nodes[0])
}

func (b *builder) compose(data []byte) ([]*goyaml.Node, error) {
	documents, err := composeAll(data)
	for range maxRespellings {
		respelt := respell(data, err)
		if respelt == nil {
			break
		}
		data = respelt
		documents, err = composeAll(data)
	}
	b.data = data
	if err == nil {
		err = tabOnBlankLine(data)
	}
	if err != nil {
		return nil, b.syntaxError(err)
	}
	return documents, nil
}

func composeAll(data []byte) ([]*goyaml.Node, error) {
	loader, err := goyaml.NewLoader(bytes.NewReader(data))
	var documents []*goyaml.Node
	for err == nil {
		node := new(goyaml.Node)
		if err = loader.Load(node); err == nil {
			documents = append(documents, node)
		}
	}
	if errors.Is(err, io.EOF) {
		return documents, nil
	}
	return nil, err
}
