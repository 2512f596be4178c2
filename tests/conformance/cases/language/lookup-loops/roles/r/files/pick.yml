role file
