dep_var: dep
