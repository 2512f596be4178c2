package jinja

// Jinja marks the result of escape and safe, so that it is not escaped again and
// escapes what is added to it. Strings carry no mark here, so the parser follows
// it through one expression.

// markedSum is a sum of which one side is marked, which marks the whole.
type markedSum struct{ *binaryExpr }

func isMarked(e expression) bool {
	switch e := e.(type) {
	case markedSum:
		return true
	case *filterExpr:
		return isEscape(e.name) || e.name == "safe" || e.name == "forceescape"
	}
	return false
}

func isEscape(filter string) bool { return filter == "e" || filter == "escape" }

// followMark makes a sum with one marked side escape the other.
func followMark(sum *binaryExpr) expression {
	if !isMarked(sum.left) && !isMarked(sum.right) {
		return sum
	}
	sum.left = escaped(sum.left)
	sum.right = escaped(sum.right)
	return markedSum{sum}
}

func escaped(e expression) expression {
	if isMarked(e) {
		return e
	}
	return &filterExpr{application[Filter]{site: e.where(), name: "escape", in: e}}
}
