package llama

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/hybridgroup/yzma/pkg/loader"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/gpu"
)

// An interceptor learns where a sequence's cells lie. llama.cpp tells nobody, but it saves or restores
// them all by one call of ggml_backend_tensor_get_n or _set_n. For that moment, libllama's table of
// imports leads here instead: the copies are noted, and not made.
type interceptor struct {
	slots    []*uintptr
	callback uintptr
	devices  []*gpu.Device
	dataOf   func(tensor uintptr) uintptr
	pieces   []gpu.Piece
}

func newInterceptor(dir string, devices []*gpu.Device) (*interceptor, error) {
	in, path := &interceptor{devices: devices}, loader.GetLibraryFilename(dir, "llama")
	library, err := purego.Dlopen(path, purego.RTLD_NOW)
	if err != nil {
		return nil, err
	}
	purego.RegisterLibFunc(&in.dataOf, library, "ggml_get_data")
	in.callback = purego.NewCallback(in.note)
	for _, name := range []string{"ggml_backend_tensor_get_n", "ggml_backend_tensor_set_n"} {
		slot, err := importSlot(path, library, name)
		if err != nil {
			return nil, err
		}
		in.slots = append(in.slots, slot)
	}
	return in, nil
}

// importSlot returns where a loaded library keeps the address of a function that it imports.
func importSlot(path string, library uintptr, name string) (*uintptr, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const landmark = "llama_decode" // tells where the library was loaded
	symbols, err := file.DynamicSymbols()
	index := func(name string) int {
		return slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	}
	loaded, symbolErr := purego.Dlsym(library, landmark)
	if err = cmp.Or(err, symbolErr); err != nil {
		return nil, err
	}
	base, wanted := unsafe.Add(nil, loaded-uintptr(symbols[index(landmark)].Value)), index(name)+1 // the list leaves out symbol 0
	for _, section := range file.Sections {
		if section.Type != elf.SHT_RELA || wanted == 0 { //nolint:misspell // ELF's name
			continue
		}
		relocations := make([]elf.Rela64, int(section.Size)/binary.Size(elf.Rela64{}))
		if err := binary.Read(section.Open(), file.ByteOrder, relocations); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(relocations, func(r elf.Rela64) bool { return int(elf.R_SYM64(r.Info)) == wanted }); i >= 0 {
			offset, size := int(relocations[i].Off), os.Getpagesize()
			page := unsafe.Slice((*byte)(unsafe.Add(base, offset/size*size)), size)
			return (*uintptr)(unsafe.Add(base, offset)), unix.Mprotect(page, unix.PROT_READ|unix.PROT_WRITE)
		}
	}
	return nil, fmt.Errorf("%s doesn't import %s", path, name)
}

func (in *interceptor) note(tensors *uintptr, _ uintptr, offsets, sizes, places *int, n int) {
	var last, data uintptr
	var device *gpu.Device
	for i, tensor := range unsafe.Slice(tensors, n) {
		if tensor != last {
			last, data = tensor, in.dataOf(tensor)
			device = gpu.Holder(in.devices, data)
		}
		if size := unsafe.Slice(sizes, n)[i]; size > 0 {
			in.pieces = append(in.pieces, gpu.Piece{Device: device, Tensor: data, Offset: unsafe.Slice(offsets, n)[i], At: unsafe.Slice(places, n)[i], Size: size})
		}
	}
}

// during returns the copies that a save or a restore would have made.
func (in *interceptor) during(call func()) []gpu.Piece {
	for _, slot := range in.slots {
		original := *slot
		*slot = in.callback
		defer func() { *slot = original }()
	}
	in.pieces = nil
	call()
	return in.pieces
}
