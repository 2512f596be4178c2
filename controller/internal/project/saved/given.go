package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"
)

// ParseInputs reads a mapping of inputs in JSON or YAML, with values as a schedule has them.
// Its error quotes none of the text, which may hold a secret.
func ParseInputs(text []byte, source string) (map[string]string, error) {
	if bytes.HasPrefix(text, []byte("$ANSIBLE_VAULT")) {
		return nil, fmt.Errorf("%s is encrypted; pipe `drover vault view` of it to -e @-", source)
	}
	root, err := parseDocument(jsonAsYAML(text))
	if err != nil || root.Kind != yaml.MappingNode || findLoop(root, map[*yaml.Node]bool{}) != nil {
		return nil, fmt.Errorf(`%s must be one mapping in JSON or YAML, such as {"reason": "out of memory"}`, source)
	}
	r := &reader{path: source}
	inputs := map[string]string{}
	for _, e := range r.entries(root, source) {
		before := len(r.faults)
		inputs[e.key.Value] = r.given(e.value)
		if len(r.faults) > before {
			return nil, fmt.Errorf("in %s, the input %s must be one plain value or a list of hosts; put text in quotes", source, e.key.Value)
		}
	}
	if len(r.faults) > 0 {
		return nil, errors.New(source + " must give each input once")
	}
	return inputs, nil
}

// jsonAsYAML writes JSON anew, since YAML lacks its surrogate pairs. Other text stays as it is.
func jsonAsYAML(text []byte) []byte {
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if !json.Valid(text) || decoder.Decode(&parsed) != nil {
		return text
	}
	written, _ := json.Marshal(parsed) // It has just been read.
	return written
}
