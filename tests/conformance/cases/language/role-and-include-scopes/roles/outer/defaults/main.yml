outer_default: outer
