package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/engine"
	"github.com/dshfs/dshfs/engine/chat"
	"github.com/dshfs/dshfs/engine/install"
	"github.com/dshfs/dshfs/gpu/monitor"
	"github.com/dshfs/dshfs/model"
)

func (p *Patient) isRemote() bool { return config.IsRemote(p.config.DefaultModel().Ref) }

func (p *Patient) engine(ctx context.Context) finding {
	if p.isRemote() {
		return found("none is needed for a server's model")
	}
	library, err := p.installer.Library(ctx)
	if errors.Is(err, install.ErrMissing) {
		return wrong("llama.cpp is not installed yet", "dshfs setup")
	} else if err == nil {
		err = engine.Probe(library)
	}
	switch {
	case err != nil && (strings.Contains(err.Error(), "libgomp") || strings.Contains(err.Error(), "libffi")):
		return wrong(err, apt+"libgomp1 libffi8")
	case err != nil:
		return wrong(err, "dshfs setup --build")
	}
	p.library = library
	if runtime.GOARCH == "amd64" && !cpu.X86.HasAVX2 {
		return finding{"this CPU has no AVX2, so a local model is slow", "dshfs mount DIR --model http://HOST/v1#MODEL  # or let the VM have the host's CPU", true}
	}
	return found("llama.cpp %s loads from %s", engine.Version, library)
}

func (p *Patient) model(ctx context.Context) finding {
	m := p.config.DefaultModel()
	if p.isRemote() {
		return serverModel(ctx, m)
	}
	file, err := p.installer.Model(ctx, m.Ref)
	switch {
	case errors.Is(err, install.ErrMissing):
		return wrong(cmp.Or(m.Ref, install.DefaultModel)+" is not downloaded yet", strings.TrimSpace("dshfs pull "+m.Ref))
	case err != nil:
		return wrong(err, "dshfs pull  # gets the default model")
	case p.library == "":
		return found("%s, which can't be tried without the engine", file)
	}
	scratch, _ := os.MkdirTemp("", "dshfs")
	defer os.RemoveAll(scratch)
	const smallCache = 1024 // since a daemon may have the rest of the memory
	e, err := engine.Start(engine.Config{Library: p.library, Model: file, Cells: smallCache, SwapDir: filepath.Join(scratch, "pages")})
	if err != nil {
		return wrong(err, "dshfs pull  # gets the default model, which needs 4 GB of memory")
	}
	defer e.Close()
	info := e.Info()
	format, err := chat.NewFormat(info.Vocabulary, e, p.config.DefaultModel().Chat)
	if err != nil {
		return wrong(err, "dshfs pull  # gets the default model")
	}
	p.loaded, p.onGPU = true, info.GPU
	return found("%s loads on %s; %s calls; %s", info.Name, info.Device, format.CallFormat(), info.Build)
}

func serverModel(ctx context.Context, m config.Model) finding {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	remote, err := model.NewRemote(m)
	if err != nil {
		return wrong(err, "dshfs mount DIR --model 'http://HOST:PORT/v1#MODEL'")
	}
	defer remote.Close()
	base, _, _ := strings.Cut(m.Ref, "#")
	if err := remote.Try(ctx); err != nil {
		return wrong(err, "curl "+quoted(base+"/models")+"  # lists its models; a key goes in api_key or DSHFS_API_KEY")
	}
	return found("%s answers", m.Ref)
}

func (p *Patient) gpu(context.Context) finding {
	if !install.HasNvidiaDriver() {
		return found("there is no NVIDIA driver")
	}
	gpus, err := monitor.GPUs()
	if err != nil {
		return finding{fmt.Sprint("gpu/ stays empty, since ", err), "nvidia-smi  # shows whether the driver works", true}
	}
	var names []string
	for _, g := range gpus {
		names = append(names, g.Name)
	}
	if p.loaded && !p.onGPU {
		return wrong("the model runs on the CPU, beside "+strings.Join(names, ", "), "dshfs setup --backend cuda")
	}
	return found("%s", strings.Join(names, ", "))
}
