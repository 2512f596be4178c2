// Package session tests drover shell, cp and forward, the forwarded SSH agent, and the peek at a hung task.
package session
