//go:build !amd64

package attention

// Callback returns 0: there is no kernel for this architecture, so ggml's own serves.
func Callback(string) (uintptr, error) { return 0, nil }
