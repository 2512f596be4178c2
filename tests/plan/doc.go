// Package plan tests drover plan and drover apply without a server.
package plan
