kept_var: 1
