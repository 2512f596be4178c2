//go:build race && linux

package main

import _ "github.com/drover-project/drover/internal/testkit/racelog"
