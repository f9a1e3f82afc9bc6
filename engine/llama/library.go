package llama

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/ebitengine/purego"
	yzma "github.com/hybridgroup/yzma/pkg/llama"
	"github.com/hybridgroup/yzma/pkg/loader"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/engine"
)

func loadLibrary(dir string) error {
	if err := yzma.Load(dir); err != nil {
		return fmt.Errorf("%s holds no usable llama.cpp %s (%w); run dshfs setup", dir, engine.Version, err)
	}
	if version, _, _ := strings.Cut(yzma.Version(), "-"); version != engine.Version {
		return fmt.Errorf("%s holds llama.cpp %s, and dshfs needs %s; run dshfs setup", dir, version, engine.Version)
	}
	library, err := purego.Dlopen(loader.GetLibraryFilename(dir, "llama"), purego.RTLD_NOW)
	if err != nil {
		return err
	}
	purego.RegisterLibFunc(&llamaTokenize, library, "llama_tokenize")
	yzma.LogSet(purego.NewCallback(complaints.add))
	if err := yzma.Init(); err != nil || yzma.GGMLBackendDeviceByType(yzma.GGMLBackendDeviceTypeCPU) != 0 {
		return err
	}
	return fmt.Errorf("%s has no backend for this CPU; run dshfs setup --build", dir)
}

// llamaTokenize is bound here because yzma's does all the work twice, once to learn the size.
var llamaTokenize func(vocab yzma.Vocab, text string, length int32, tokens []engine.Token, room int32, addSpecial, parseSpecial bool) int32

func tokenize(vocab yzma.Vocab, text string) []engine.Token {
	for room := int32(len(text)/2 + 8); ; {
		tokens := make([]engine.Token, room)
		n := llamaTokenize(vocab, text, int32(len(text)), tokens, room, false, true)
		if room = -n; n >= 0 {
			return tokens[:n]
		}
	}
}

// complaints keeps llama.cpp's errors, since its functions fail without saying why.
var complaints errorLog

type errorLog struct {
	mu    sync.Mutex
	first string
	muted func() bool
}

func (l *errorLog) add(level yzma.LogLevel, text *byte, _ uintptr) {
	if level != yzma.LogLevelError || l.muted != nil && l.muted() {
		return
	}
	line := strings.TrimSpace(unix.BytePtrToString(text))
	fmt.Fprintln(os.Stderr, line)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first == "" {
		l.first = line
	}
}

// take returns the first error since it was last called: those that follow only repeat it.
func (l *errorLog) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.first
	l.first = ""
	return first
}
