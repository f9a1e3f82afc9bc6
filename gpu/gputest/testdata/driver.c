// A stand-in for the CUDA driver and NVML with two devices, whose memory is the host's: so it takes the CPU
// engine's cache for its own. A stream runs nothing until it is waited for, the latest that CUDA allows,
// so a missing wait always shows. New and freed memory is poisoned, and misuse aborts.
//
//   -DOLD                      CUDA 11.0, which has no pools
//   STANDIN_EAGER=1            a stream runs everything at once, the earliest that CUDA allows
//   STANDIN_FOREIGN=1          no memory is CUDA's, as with a Vulkan engine
//   STANDIN_SPARE=BYTES        what pools may take of a device beside dshfs's reserve
//   STANDIN_FAULT='NAME N CODE'  after N calls, that function returns CODE and does nothing; 0 passes for
//                              success, and from 700 on it sticks to all calls, as on a GPU
#include <cuda.h>
#include <fcntl.h>
#include <nvml.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define REQUIRE(ok) do { if (!(ok)) { fprintf(stderr, "stand-in: %s: not so: %s\n", __func__, #ok); abort(); } } while (0)
#define CALL CUresult code; if (faulty(__func__, &code)) return code
#define IN_CONTEXT CALL; REQUIRE(current)
#define ON(stream) IN_CONTEXT; REQUIRE((stream)->context == current)

enum { POISON = 0x7E }; // twice, it is a NaN

static struct { int64_t streams, pools, events, poolBytes, pinnedBytes; } *books;
static struct CUctx_st { int physical; size_t pooled; } contexts[2] = {{0}, {1}};
static int visible[2], count;
static __thread CUcontext current;

struct CUmemPoolHandle_st { CUcontext context; size_t bytes, most; };
struct CUevent_st { int done; };
typedef struct { CUmemoryPool pool; size_t size; char bytes[]; } block;
typedef struct task { struct task *next; void *to, *from; size_t size; block *freed; CUevent event; } task;
struct CUstream_st { CUcontext context; task *first, **end; };

static int faulty(const char *function, CUresult *code) {
	static CUresult sticky;
	static int calls;
	char name[64];
	int after, given;
	const char *fault = getenv("STANDIN_FAULT");
	if (fault && sscanf(fault, "%63s %d %d", name, &after, &given) == 3 && !strcmp(name, function) && calls++ >= after) {
		sticky = given >= CUDA_ERROR_ILLEGAL_ADDRESS ? given : 0;
		*code = given;
		return 1;
	}
	return (*code = sticky);
}

static void uuidText(int physical, char *text) { sprintf(text, "GPU-%02x000000-0000-0000-0000-0000000000ff", physical); }

CUresult cuInit(unsigned flags) {
	CALL;
	books = mmap(0, sizeof *books, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("STANDIN_BOOKS"), O_RDWR), 0);
	memset(books, 0, sizeof *books);
	const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
	for (int physical = 1; physical >= 0; physical--) { // not in NVML's order
		char uuid[64];
		uuidText(physical, uuid);
		if (!chosen || strstr(chosen, uuid)) visible[count++] = physical;
	}
	return count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult error, const char **text) { *text = "a fault of the stand-in"; return 0; }
CUresult cuDeviceGetCount(int *n) { CALL; *n = count; return 0; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { CALL; REQUIRE(ordinal < count); *device = ordinal; return 0; }
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { CALL; *uuid = (CUuuid){{[0] = visible[device], [15] = -1}}; return 0; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { CALL; *context = &contexts[visible[device]]; return 0; }
CUresult cuCtxPushCurrent(CUcontext context) { CALL; REQUIRE(!current); current = context; return 0; }
CUresult cuCtxPopCurrent(CUcontext *context) { *context = current; current = 0; CALL; return 0; }

// A tensor keeps its device, and neighbours differ.
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr at) {
	CALL;
	REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
	*(int *)value = __builtin_parityll(at) % count;
	return getenv("STANDIN_FOREIGN") ? CUDA_ERROR_INVALID_VALUE : 0;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
	IN_CONTEXT;
	*total = (1 << 30) + atoll(getenv("STANDIN_SPARE") ?: "1000000000");
	*free = *total - current->pooled;
	return 0;
}

static void *allocate(CUmemoryPool pool, size_t size) {
	REQUIRE(size > 0);
	block *b = malloc(sizeof *b + size);
	*b = (block){pool, size};
	*(pool ? &books->poolBytes : &books->pinnedBytes) += size;
	if (pool) pool->bytes += size, pool->context->pooled += size;
	return memset(b->bytes, POISON, size);
}

static void release(block *b) {
	*(b->pool ? &books->poolBytes : &books->pinnedBytes) -= b->size;
	if (b->pool) b->pool->bytes -= b->size, b->pool->context->pooled -= b->size;
	explicit_bzero(b->bytes, b->size);
	free(b);
}

CUresult cuMemHostAlloc(void **at, size_t size, unsigned flags) { IN_CONTEXT; REQUIRE(flags == CU_MEMHOSTALLOC_PORTABLE); *at = allocate(0, size); return 0; }
CUresult cuMemFreeHost(void *at) { IN_CONTEXT; REQUIRE(!((block *)at - 1)->pool); release((block *)at - 1); return 0; }

static void drain(CUstream stream) {
	for (task *t; (t = stream->first); free(t)) {
		if (t->size) memcpy(t->to, t->from, t->size);
		if (t->freed) release(t->freed);
		if (t->event) t->event->done = 1;
		stream->first = t->next;
	}
	stream->end = &stream->first;
}

static CUresult enqueue(CUstream stream, task t) {
	*stream->end = memcpy(malloc(sizeof t), &t, sizeof t);
	stream->end = &(*stream->end)->next;
	if (getenv("STANDIN_EAGER")) drain(stream);
	return 0;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
	IN_CONTEXT;
	REQUIRE(flags == CU_STREAM_NON_BLOCKING);
	*stream = malloc(sizeof **stream);
	**stream = (struct CUstream_st){current, 0, &(*stream)->first};
	books->streams++;
	return 0;
}

CUresult cuStreamSynchronize(CUstream stream) { ON(stream); drain(stream); return 0; }
CUresult cuStreamDestroy(CUstream stream) { ON(stream); REQUIRE(!stream->first); free(stream); books->streams--; return 0; }
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) { ON(stream); return enqueue(stream, (task){.to = (void *)to, .from = (void *)from, .size = size}); }
CUresult cuEventCreate(CUevent *event, unsigned flags) { IN_CONTEXT; *event = calloc(1, sizeof **event); books->events++; return 0; }
CUresult cuEventRecord(CUevent event, CUstream stream) { ON(stream); return enqueue(stream, (task){.event = event}); }
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) { IN_CONTEXT; *ms = 0.25; return start->done && end->done ? 0 : CUDA_ERROR_NOT_READY; }
CUresult cuEventDestroy(CUevent event) { IN_CONTEXT; free(event); books->events--; return 0; }

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream) {
	ON(stream);
	REQUIRE(c->srcMemoryType == CU_MEMORYTYPE_UNIFIED && c->dstMemoryType == CU_MEMORYTYPE_UNIFIED && c->srcPitch >= c->WidthInBytes && c->dstPitch >= c->WidthInBytes);
	for (size_t row = 0; row < c->Height; row++)
		enqueue(stream, (task){.to = (void *)(c->dstDevice + row * c->dstPitch), .from = (void *)(c->srcDevice + row * c->srcPitch), .size = c->WidthInBytes});
	return 0;
}

#ifdef OLD
CUresult cuDriverGetVersion(int *version) { *version = 11000; return 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) { return CUDA_ERROR_INVALID_VALUE; }
#else
CUresult cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) { CALL; *value = attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED; return 0; }

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *p) {
	IN_CONTEXT;
	REQUIRE(p->allocType == CU_MEM_ALLOCATION_TYPE_PINNED && p->location.type == CU_MEM_LOCATION_TYPE_DEVICE && visible[p->location.id] == current->physical);
	*pool = malloc(sizeof **pool);
	**pool = (struct CUmemPoolHandle_st){current, 0, p->maxSize ?: SIZE_MAX};
	books->pools++;
	return 0;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) { IN_CONTEXT; REQUIRE(!pool->bytes); free(pool); books->pools--; return 0; }
CUresult cuMemFreeAsync(CUdeviceptr at, CUstream stream) { ON(stream); return enqueue(stream, (task){.freed = (block *)at - 1}); }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *at, size_t size, CUmemoryPool pool, CUstream stream) {
	ON(stream);
	if (pool->bytes + size > pool->most) return CUDA_ERROR_OUT_OF_MEMORY;
	*at = (CUdeviceptr)allocate(pool, size);
	return 0;
}
#endif

static int physicalOf(nvmlDevice_t device) { return ((CUcontext)device)->physical; }

nvmlReturn_t nvmlInit(void) { return 0; }
nvmlReturn_t nvmlDeviceGetCount(unsigned *n) { *n = 2; return 0; }
nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned i, nvmlDevice_t *device) { *device = (nvmlDevice_t)&contexts[i]; return 0; }
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned room) { snprintf(name, room, "Stand-in %d", physicalOf(device)); return 0; }
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned room) { uuidText(physicalOf(device), uuid); return 0; }
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *m) { *m = (nvmlMemory_t){.total = 2048u << 20, .free = 1536 << 20, .used = 512 << 20}; return 0; }
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *u) { u->gpu = 42; return physicalOf(device) ? 0 : NVML_ERROR_NOT_SUPPORTED; }
