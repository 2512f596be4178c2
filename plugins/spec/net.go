package spec

func netModules() []Module {
	return []Module{
		{Name: "get_url", Plugin: "net", Args: GetURL{}, Summary: "Download a file to the host."},
		{Name: "uri", Plugin: "net", Args: URI{}, Summary: "Make an HTTP request from the host."},
	}
}

// HTTP holds the parameters that get_url and uri share.
type HTTP struct {
	URL                 string   `arg:"url,required" doc:"An http, https or file URL."`
	Headers             Values   `arg:"headers" doc:"Further headers. Those that are named like credentials follow no redirect to another server."`
	UnredirectedHeaders []string `arg:"unredirected_headers" doc:"Headers that follow no redirect at all."`
	HTTPAgent           string   `arg:"http_agent" default:"ansible-httpget" doc:"The User-Agent header."`
	Decompress          bool     `arg:"decompress" default:"true" doc:"Undo a gzip Content-Encoding."`

	Password       string `arg:"url_password,secret" alias:"password" doc:"The password for Basic or Digest authentication."`
	ForceBasicAuth bool   `arg:"force_basic_auth" doc:"Send the password at once, not after a 401."`
	UseNetrc       bool   `arg:"use_netrc" default:"true" doc:"With no user given, take one from ~/.netrc."`

	UseProxy      bool `arg:"use_proxy" default:"true" doc:"Follow http_proxy, https_proxy and no_proxy in the task's environment."`
	ValidateCerts bool `arg:"validate_certs" default:"true" doc:"Verify the server's certificate."`
	ClientCert    Path `arg:"client_cert" doc:"A PEM file on the host with the client's certificate, and perhaps its key."`
	ClientKey     Path `arg:"client_key" doc:"A PEM file on the host with the client's key."`
}

// GetURL holds the arguments of get_url.
type GetURL struct {
	HTTP
	Dest     Path   `arg:"dest,required" doc:"The file to write, or a directory to put it in under the server's name for it."`
	Checksum string `arg:"checksum" doc:"ALGORITHM:DIGEST, or ALGORITHM:URL of a list of digests. A dest that matches is not downloaded again."`
	Force    bool   `arg:"force" doc:"Download even if dest seems up to date. It is replaced only if it differs."`
	Backup   bool   `arg:"backup" doc:"Keep the old file beside the new, under a name with the time in it."`
	TmpDest  Path   `arg:"tmp_dest" doc:"A directory to hold the download until it is whole. By default, that of dest."`
	Timeout  int    `arg:"timeout" default:"10" doc:"Seconds that the server may stay silent."`
	Username string `arg:"url_username" alias:"username" doc:"The user for Basic or Digest authentication."`
	FileAttrs
}

// URI holds the arguments of uri. Files of the controller are its sources: src, or those of a multipart body in its order.
type URI struct {
	HTTP
	Method     string `arg:"method" default:"GET" doc:"The HTTP method."`
	Body       any    `arg:"body" doc:"Text to send, or data to encode as body_format says."`
	BodyFormat string `arg:"body_format" default:"raw" choices:"form-urlencoded,json,raw,form-multipart" doc:"How body is encoded, which also sets Content-Type."`
	Src        Path   `arg:"src" doc:"A file to send as the body."`
	RemoteSrc  bool   `arg:"remote_src" doc:"src and the files of a multipart body are on the host, not on the controller."`

	StatusCode      []int  `arg:"status_code" default:"200" doc:"The statuses that count as success; -1 stands for no answer."`
	ReturnContent   bool   `arg:"return_content" doc:"Return the body as content. JSON is returned as json in either case."`
	Dest            Path   `arg:"dest" doc:"A file or directory to save the body in."`
	FollowRedirects string `arg:"follow_redirects" default:"safe" choices:"all,no,none,safe,urllib2,yes" doc:"Which redirects to follow; safe means those of GET and HEAD."`
	Force           bool   `arg:"force" doc:"Ask for no cached copy."`
	Timeout         int    `arg:"timeout" default:"30" doc:"Seconds that the server may stay silent."`

	Creates    Path   `arg:"creates" doc:"Do nothing if this path exists."`
	Removes    Path   `arg:"removes" doc:"Do nothing unless this path exists."`
	Username   string `arg:"url_username" alias:"user" doc:"The user for Basic or Digest authentication."`
	CAPath     Path   `arg:"ca_path" doc:"A PEM file on the host with the only CAs to trust."`
	UnixSocket Path   `arg:"unix_socket" doc:"Connect to this socket, whatever host the URL names."`
	FileAttrs
}

// Rules implements Ruled.
func (URI) Rules() Rules { return Rules{Exclusive: [][]string{{"body", "src"}}} }

// PartFile returns the file that a field of a multipart body is to be read from, if any.
func PartFile(field any) string {
	part, _ := field.(Values)
	if name := part.Get("filename"); name != nil && (part.Get("content") == nil || part.Get("content") == "") {
		return Text(name)
	}
	return ""
}
