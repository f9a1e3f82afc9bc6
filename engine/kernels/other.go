//go:build !amd64

package kernels

// Callback returns 0: there are no kernels for this architecture, so ggml's own serve.
func Callback(string) (uintptr, error) { return 0, nil }

// MultiplyFrom does nothing here.
func MultiplyFrom(int) {}

// Multiplied reports false.
func Multiplied() bool { return false }
