// Package python tests what the scripts of tests/e2e can't see of bridged modules.
package python
