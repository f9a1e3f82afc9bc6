package gpu

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/gpu/gputest"
)

// The test writes C that compiles only if cuda.h agrees with the bindings.
func TestBindingsAgreeWithNVIDIAsHeader(t *testing.T) {
	var c strings.Builder
	c.WriteString("#include <stddef.h>\n#include <cuda.h>\n#define TEXT(x) #x\n#define EXPANDED(x) TEXT(x)\n")
	require := func(format string, args ...any) {
		fmt.Fprintf(&c, "_Static_assert(%s, \"\");\n", fmt.Sprintf(format, args...))
	}

	for name, value := range map[string]int{
		"CUDA_ERROR_OUT_OF_MEMORY": errorOutOfMemory, "CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED": attributePoolsSupported,
		"CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL": pointerDeviceOrdinal, "CU_STREAM_NON_BLOCKING": streamNonBlocking,
		"CU_MEMHOSTALLOC_PORTABLE": hostAllocPortable, "CU_MEM_ALLOCATION_TYPE_PINNED": allocationPinned, "CU_MEM_LOCATION_TYPE_DEVICE": locationDevice,
		"sizeof(CUuuid)": 16, "CUDA_ERROR_INVALID_VALUE": errorInvalidValue, "CU_MEMORYTYPE_UNIFIED": memoryUnified,
	} {
		require("%s == %d", name, value)
	}
	for _, structure := range []reflect.Type{reflect.TypeFor[poolProperties](), reflect.TypeFor[copy2D]()} {
		require("sizeof(%s) == %d", cType(t, structure), structure.Size())
		for field := range structure.Fields() {
			if name := strings.NewReplacer("locationType", "location.type", "locationID", "location.id").Replace(field.Name); name != "_" {
				require("offsetof(%s, %s) == %d && sizeof((%[1]s){}.%[2]s) == %[4]d", cType(t, structure), name, field.Offset, field.Type.Size())
			}
		}
	}

	all := maps.Clone(functions)
	maps.Copy(all, poolFunctions)
	for symbol, function := range all {
		signature := reflect.TypeOf(function).Elem()
		var parameters []string
		for parameter := range signature.Ins() {
			parameters = append(parameters, cType(t, parameter))
		}
		require("__builtin_types_compatible_p(typeof(%s), %s(%s))", symbol, cType(t, signature.Out(0)), strings.Join(parameters, ", "))
		// The header turns a name into that of its newest version, which must be the one that is bound.
		require("!__builtin_strcmp(EXPANDED(%s), %q)", strings.TrimSuffix(symbol, "_v2"), symbol)
	}
	gputest.Compile(t, c.String(), "-fsyntax-only")
}

func cType(t *testing.T, goType reflect.Type) string {
	name, known := map[string]string{
		"gpu.result": "CUresult", "gpu.contextHandle": "CUcontext", "gpu.streamHandle": "CUstream", "gpu.eventHandle": "CUevent",
		"gpu.poolHandle": "CUmemoryPool", "gpu.address": "CUdeviceptr", "gpu.poolProperties": "const CUmemPoolProps", "gpu.copy2D": "const CUDA_MEMCPY2D", "[16]uint8": "CUuuid",
		"int32": "int", "uint32": "unsigned", "uint64": "size_t", "float32": "float", "uint8": "const char", "uintptr": "void *", "unsafe.Pointer": "void *",
	}[goType.String()]
	if goType.Kind() == reflect.Pointer {
		return cType(t, goType.Elem()) + " *"
	}
	if !known {
		t.Fatalf("%v has no C type", goType)
	}
	return name
}
