//go:build !nvml

package monitor

import "errors"

// GPUs finds none.
func GPUs() ([]GPU, error) {
	return nil, errors.New("this dshfs was built without NVML; run make build where there is a C compiler")
}
