// Package console serves the web console, which is built from web/ into dist.
package console

import (
	"bytes"
	"crypto/rand"
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"
)

//go:embed dist
var built embed.FS

// Home is where the console starts. Its pages are below that, under their workspace's name.
const Home = "/console/"

// policy lets the page load its own scripts and styles, and call its own server. The nonce is for the styles that its libraries write.
const policy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-NONCE'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Routes adds the console's page and files. They hold nothing of the fleet, so they need no token.
func Routes(mux *http.ServeMux) {
	dist, _ := fs.Sub(built, "dist")             // It is embedded,
	page, _ := built.ReadFile("dist/index.html") // and so is this.
	mux.Handle("GET /{$}", http.RedirectHandler(Home, http.StatusFound))
	mux.HandleFunc("GET "+Home, func(w http.ResponseWriter, _ *http.Request) {
		nonce := rand.Text()
		for name, value := range map[string]string{
			"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store", "Content-Security-Policy": strings.Replace(policy, "NONCE", nonce, 1),
			"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		_, _ = w.Write(bytes.ReplaceAll(page, []byte("NONCE"), []byte(nonce))) // The caller has gone.
	})
	mux.Handle("GET /assets/{file}", gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable") // A file's name holds its digest.
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFileFS(w, r, dist, "assets/"+r.PathValue("file"))
	})))
}
