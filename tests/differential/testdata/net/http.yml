packages: [dnf, rpm, createrepo-c, python3-venv] # The same root as for rpm; Python is for the server.
vars:
  site: http://127.0.0.1:8080
  sum: 5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03
files:
  files/upload.txt: "from the controller\n"
setup: |
  mkdir -p /srv/got/dir
  echo local >/root/local.txt
  cat >/root/server.py <<'END'
  import email, gzip, hashlib, http.server, json

  class Handler(http.server.BaseHTTPRequestHandler):
      def date_time_string(self, timestamp=None):
          return "Wed, 01 Jan 2020 00:00:00 GMT"

      def answer(self, status, body=b"", **headers):
          self.send_response(status)
          for name, value in {"Content_Length": len(body), **headers}.items():
              self.send_header(name.replace("_", "-"), value)
          self.end_headers()
          if self.command != "HEAD":
              self.wfile.write(body)

      def do_GET(self):
          body, kind = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(), self.headers.get("Content-Type", "")
          if kind.startswith("multipart"):
              parts = email.message_from_string(f"Content-Type: {kind}\n\n{body}").get_payload()
              body, kind = sorted([p.get_param("name", header="content-disposition"), p.get_filename(), p.get_content_type(), p.get_payload(decode=True).decode()] for p in parts), "multipart"
          if self.path == "/hello.txt":
              self.answer(304) if "If-Modified-Since" in self.headers else self.answer(200, b"hello\n", Content_Type="text/plain")
          elif self.path == "/sums":
              self.answer(200, f"00  other\n{hashlib.sha1(b'hello' + bytes([10])).hexdigest()} *./hello.txt\n".encode())
          elif self.path == "/named":
              self.answer(200, gzip.compress(b"caf\xe9", mtime=0), Content_Encoding="gzip", Content_Type="text/plain; charset=iso-8859-1", Content_Disposition='attachment; filename="../given.txt"')
          elif self.path == "/moved":
              self.answer(302, Location="/echo", Set_Cookie="a=1")
          elif self.path == "/private" and "Authorization" not in self.headers:
              self.answer(401, WWW_Authenticate='Basic realm="test"')
          elif self.path in ("/echo", "/private"):
              seen = {name: self.headers.get(name) for name in ("Authorization", "Cookie", "User-Agent", "X-Own")}
              self.answer(200, json.dumps({"method": self.command, "type": kind, "body": body, **seen}).encode(), Content_Type="application/json")
          else:
              self.answer(404, b'{"error": 1}', Content_Type="application/problem+json")

      do_HEAD = do_POST = do_PUT = do_GET

  http.server.HTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
  END
  systemd-run --quiet python3 /root/server.py
  until ss -ltn | grep -q :8080; do sleep 0.1; done
paths: [/srv/got]
ignore: [elapsed, src]
tasks:
  - get_url: {url: "{{ site }}/hello.txt", dest: /srv/got/a, mode: "0600"}
    compare: {ignore: [checksum_src]} # In check mode, Ansible's is that of no content.
  - get_url: {url: "{{ site }}/hello.txt", dest: /srv/got/a, checksum: "sha256:{{ sum }}", mode: "0640"}
  - get_url: {url: "{{ site }}/hello.txt", dest: /srv/got/a, force: true}
    compare: {runs: [first]}
  - get_url: {url: "{{ site }}/hello.txt", dest: /srv/got/b, checksum: "sha1:{{ site }}/sums", tmp_dest: /root}
    compare: {runs: [first]}
  - get_url: {url: "{{ site }}/named", dest: /srv/got/dir}
    compare: {runs: [first, second]}
  - get_url: {url: "file:///root/local.txt", dest: /srv/got/b}
    compare: {runs: [first]}
  - get_url: {url: "{{ site }}/hello.txt", dest: /srv/got/b, checksum: "md5:00"}
    compare: {fails: true}
  - get_url: {url: "{{ site }}/none", dest: /srv/got/c}
    compare: {fails: true, only: [msg, status_code, response, url, dest]}
  - get_url: {url: "{{ site }}/hello.txt", dest: /srv/got/no/c}
    compare: {fails: true, only: [msg]}

  - uri: {url: "{{ site }}/moved", headers: {X-Own: 1}}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/echo"}
    compare: {runs: [check], only: [skipped], ignore: [failed]} # Ansible leaves it out.
  - uri: {url: "{{ site }}/moved", method: POST, status_code: [200, 302]}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/moved", method: POST, body: text, follow_redirects: all}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/private", method: put, user: me, password: secret, body: {b: [1, "é,:"], a: null}, body_format: json}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/echo", method: POST, body: {b: [1, "x y"], a: "&"}, body_format: form-urlencoded}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/echo", method: POST, src: upload.txt}
    compare: {runs: [first]}
  - uri:
      url: "{{ site }}/echo"
      method: POST
      body_format: form-multipart
      body: {text: plain, file: {filename: upload.txt}, given: {filename: a.json, content: "{}", mime_type: application/json}}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/named", return_content: true}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/hello.txt", dest: /srv/got/dir, mode: "0600", status_code: "200,304"}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/hello.txt", dest: /srv/got/dir/hello.txt, status_code: "200,304"}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/echo", creates: /srv/got}
    compare: {runs: [first]}
  - uri: {url: "{{ site }}/none"}
    compare: {fails: true, only: ["*"]}
  - uri: {url: "http://127.0.0.1:8081/"} # Nothing listens there in this root.
    compare: {fails: true, only: [status, url, redirected]}
