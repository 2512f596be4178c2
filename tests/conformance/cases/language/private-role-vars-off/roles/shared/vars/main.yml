shared_var: 1
