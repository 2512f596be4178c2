package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/internal/diag"
)

//go:embed assets templates
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"count": diag.Count, "stamp": stamp, "visible": visible, "listHosts": listHosts, "shortRevision": shortRevision,
		"savedJobPath": savedJobPath, "driftPath": driftPath,
	}).ParseFS(files, "templates/*.html"))
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

func render(v *visit, code int, name, title string, view any) error {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name+".html", struct {
		Name, Title string
		Caller      *access.Caller
		Menu        []menuItem
		View        any
	}{name, title, v.caller, menuFor(v.caller, name), view}); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(code)
	_, _ = page.WriteTo(v.w) // A browser that has gone needs no telling.
	return nil
}

func sendJSON(v *visit, body any) error {
	v.w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(v.w).Encode(body)
	return nil
}
