package task

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// A Python module sends a value that it has marked, as with deprecate_value, in an
// object: {"value": VALUE, "tags": [...], "__ansible_type": "_AnsibleTaggedStr"}.
const (
	typeKey    = "__ansible_type"
	taggedType = "_AnsibleTagged"
)

// parseResult reads what a module returned, with each marked value in place of its object.
func parseResult(data []byte) (value.Value, error) {
	parsed, err := value.FromJSON(data)
	if err == nil && bytes.Contains(data, []byte(taggedType)) {
		parsed, _ = untag(parsed)
	}
	return parsed, err
}

// untag changes dicts in place. The notice of a deprecated value goes to the nearest key above it.
func untag(v value.Value) (plain value.Value, notice *value.Dict) {
	switch v := v.(type) {
	case *value.List:
		items := make([]value.Value, v.Len())
		for i, item := range v.Items() {
			plain, own := untag(item)
			items[i] = plain
			notice = cmp.Or(notice, own)
		}
		return value.NewList(items...), notice
	case *value.Dict:
		if kind, _ := v.Value(typeKey).(string); strings.HasPrefix(kind, taggedType) && v.Has("value") {
			plain, inner := untag(v.Value("value"))
			return plain, cmp.Or(deprecationIn(v.Value("tags")), inner)
		}
		for key, item := range v.All() {
			plain, own := untag(item)
			v.Set(key, plain)
			if own != nil {
				v.Deprecate(key, own)
			}
		}
	}
	return v, nil
}

func deprecationIn(tags value.Value) *value.Dict {
	all, _ := value.Sequence(tags)
	for _, each := range all {
		tag, _ := each.(*value.Dict)
		if kind, _ := tag.Value(typeKey).(string); kind == "Deprecated" {
			return noticeOf(tag)
		}
	}
	return nil
}

// noticeOf is a deprecated value's mark, as a result's deprecations list it.
func noticeOf(tag *value.Dict) *value.Dict {
	notice := value.DictOf("msg", value.Str(tag.Value("msg")), "collection_name", nil)
	owner, _ := tag.Dict("deprecator").Value("resolved_name").(string)
	if parts := strings.Split(owner, "."); len(parts) >= 2 {
		notice.Set("collection_name", parts[0]+"."+parts[1])
	}
	if date := tag.Value("date"); date != nil {
		notice.Set("date", date)
	} else {
		notice.Set("version", tag.Value("version"))
	}
	return notice
}
