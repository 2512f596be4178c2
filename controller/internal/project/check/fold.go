package check

import "cmp"

// Fold groups the problems that say the same of different places, in the order of their first ones.
func Fold(problems []Problem) (groups [][]Problem) {
	index := map[string]int{}
	for _, problem := range problems {
		key := cmp.Or(problem.family, problem.Message)
		i, seen := index[key]
		if !seen {
			i = len(groups)
			index[key] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], problem)
	}
	return groups
}
