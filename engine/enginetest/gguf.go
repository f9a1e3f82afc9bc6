package enginetest

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
)

// Shape describes a model with random weights. Its tokens are bytes, ChatML's markup, and filler.
type Shape struct {
	Architecture                    string // llama, gemma3 (sliding window) or lfm2 (hybrid)
	Layers, Width, Hidden           int
	Heads, KeyHeads, Window, Tokens int
	Quantized                       bool   // as Q8_0; otherwise single precision, in which rounding hides no mistake
	given                           []byte // a GGUF file without tensors, whose metadata to use
	Reasons                         bool   // its template begins each reply with <think>
	Seed                            uint64
}

// Tiny returns a shape that takes next to no time.
func Tiny(architecture string) Shape {
	return Shape{Architecture: architecture, Layers: 6, Width: 128, Hidden: 128, Heads: 4, KeyHeads: 2, Window: 2048, Tokens: 320}
}

// Like returns the shape and tokenizer of a llama model from a GGUF file without
// tensors, such as the converter's --vocab-only writes. It times like the real one.
func Like(path string) (Shape, error) {
	file, err := os.ReadFile(path)
	number := func(key string) int {
		if _, value, found := strings.Cut(string(file), "llama."+key+"\x04\x00\x00\x00"); found && len(value) >= 4 {
			return int(binary.LittleEndian.Uint32([]byte(value[:4])))
		}
		err = cmp.Or(err, fmt.Errorf("%s doesn't state llama.%s", path, key))
		return 0
	}
	shape := Shape{
		Architecture: "llama", Layers: number("block_count"), Width: number("embedding_length"), Hidden: number("feed_forward_length"),
		Heads: number("attention.head_count"), KeyHeads: number("attention.head_count_kv"), Tokens: number("vocab_size"), Quantized: true, given: file,
	}
	return shape, err
}

const llama3 = "{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}<|eot_id|>{% endfor %}<|start_header_id|>assistant<|end_header_id|>\n\n"

const chatML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"

func (s Shape) metadata() map[string]any {
	const normal, unknown, control, byteToken = 1, 2, 3, 6
	tokens, kinds := []string{"<unk>", "<s>", "<|im_end|>", "<|im_start|>"}, []int32{unknown, control, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, byteToken)
	}
	tokens, kinds = append(tokens, "▁"), append(kinds, normal)
	for len(tokens) < s.Tokens {
		tokens, kinds = append(tokens, fmt.Sprint("▁w", len(tokens))), append(kinds, normal)
	}
	metadata := map[string]any{
		"general.architecture": s.Architecture, "general.name": "random", "tokenizer.chat_template": chatML,
		"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": kinds,
		"tokenizer.ggml.bos_token_id": uint32(1), "tokenizer.ggml.eos_token_id": uint32(2),
	}
	if s.Reasons {
		metadata["tokenizer.chat_template"] = chatML + "{% if enable_thinking %}<think>{% endif %}{# </think> #}"
	}
	keyHeads := slices.Repeat([]int32{int32(s.KeyHeads)}, s.Layers)
	for layer := range keyHeads {
		if s.recurrent(layer) {
			keyHeads[layer] = 0
		}
	}
	own := map[string]any{
		"block_count": uint32(s.Layers), "context_length": uint32(s.Window), "embedding_length": uint32(s.Width),
		"feed_forward_length": uint32(s.Hidden), "attention.head_count": uint32(s.Heads), "attention.head_count_kv": keyHeads,
		"attention.layer_norm_rms_epsilon": float32(1e-5), "shortconv.l_cache": uint32(3),
	}
	if s.Architecture == "gemma3" {
		own["attention.sliding_window"] = uint32(24)
	}
	for key, value := range own {
		metadata[s.Architecture+"."+key] = value
	}
	return metadata
}

func (s Shape) recurrent(layer int) bool { return s.Architecture == "lfm2" && layer%2 == 0 }

// tensors returns their sizes by name.
func (s Shape) tensors() map[string][]int {
	width, head := s.Width, s.Width/s.Heads
	lastNorm := map[bool]string{false: "output_norm", true: "token_embd_norm"}[s.Architecture == "lfm2"]
	all := map[string][]int{"token_embd": {width, s.Tokens}, "output": {width, s.Tokens}, lastNorm: {width}}
	for layer := range s.Layers {
		own := map[string][]int{"attn_norm": {width}, "ffn_norm": {width}, "ffn_gate": {width, s.Hidden}, "ffn_up": {width, s.Hidden}, "ffn_down": {s.Hidden, width}}
		if s.recurrent(layer) {
			maps.Copy(own, map[string][]int{"shortconv.conv": {3, width}, "shortconv.in_proj": {width, 3 * width}, "shortconv.out_proj": {width, width}})
		} else {
			maps.Copy(own, map[string][]int{"attn_q": {width, width}, "attn_k": {width, head * s.KeyHeads}, "attn_v": {width, head * s.KeyHeads}, "attn_output": {width, width}})
			if s.Architecture != "llama" {
				own["attn_q_norm"], own["attn_k_norm"] = []int{head}, []int{head}
			}
		}
		if s.Architecture == "gemma3" {
			own["post_attention_norm"], own["post_ffw_norm"] = []int{width}, []int{width}
		}
		for name, size := range own {
			all[fmt.Sprintf("blk.%d.%s", layer, name)] = size
		}
	}
	return all
}

const alignment, kindF32, kindQ8 = 32, 0, 8

// layout returns a tensor's type and its bytes, padded. Q8_0 has 32 weights in 34 bytes.
func (s Shape) layout(size []int) (kind uint32, bytes int) {
	kind, bytes = kindF32, 4*size[0]
	if len(size) == 2 {
		if bytes *= size[1]; s.Quantized && size[0]%32 == 0 {
			kind, bytes = kindQ8, size[0]*size[1]/32*34
		}
	}
	return kind, (bytes + alignment - 1) / alignment * alignment
}

// weights returns ones for a norm, and otherwise numbers that keep a vector's length about as it is.
func (s Shape) weights(random *rand.ChaCha8, size []int) []byte {
	kind, bytes := s.layout(size)
	data := make([]byte, bytes)
	_, _ = random.Read(data)
	scale := 1 / (74 * math.Sqrt(float64(size[0]))) // 74 is a byte's deviation
	if kind == kindQ8 {
		bits := math.Float32bits(float32(scale))
		for block := 0; block+34 <= bytes; block += 34 {
			binary.LittleEndian.PutUint16(data[block:], uint16((bits>>23-112)<<10|bits>>13&1023))
		}
		return data
	}
	for i := 0; i < bytes; i += 4 {
		value := float32(1)
		if len(size) == 2 {
			value = float32(float64(int8(data[i])) * scale)
		}
		binary.LittleEndian.PutUint32(data[i:], math.Float32bits(value))
	}
	return data
}

// Write makes a GGUF file.
func (s Shape) Write(path string) error {
	metadata, tensors := s.metadata(), s.tensors()
	given, entries := []byte{}, uint64(0)
	if s.given != nil {
		given, entries, metadata = s.given[24:], binary.LittleEndian.Uint64(s.given[16:]), map[string]any{}
		if !strings.Contains(string(given), "tokenizer.chat_template") {
			metadata["tokenizer.chat_template"] = llama3
		}
	}
	header := encode([]byte("GGUF"), uint32(3), uint64(len(tensors)), entries+uint64(len(metadata)))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		header = encode(header, append([]any{key}, typed(metadata[key])...)...)
	}
	header = append(header, given...)
	names, offset := slices.Sorted(maps.Keys(tensors)), 0
	for _, name := range names {
		header = encode(header, name+".weight", uint32(len(tensors[name])))
		for _, n := range tensors[name] {
			header = encode(header, uint64(n))
		}
		kind, bytes := s.layout(tensors[name])
		header, offset = encode(header, kind, uint64(offset)), offset+bytes
	}

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random := bufio.NewWriter(file), rand.NewChaCha8([32]byte{byte(s.Seed)})
	_, _ = out.Write(append(header, make([]byte, -len(header)&(alignment-1))...))
	for _, name := range names {
		_, _ = out.Write(s.weights(random, tensors[name]))
	}
	return errors.Join(out.Flush(), file.Close())
}

// typed puts GGUF's code for a value's type before it.
func typed(value any) []any {
	const u32, i32, f32, text, array uint32 = 4, 5, 6, 8, 9
	switch v := value.(type) {
	case uint32:
		return []any{u32, v}
	case float32:
		return []any{f32, v}
	case []int32:
		return []any{array, i32, uint64(len(v)), v}
	case []string:
		values := []any{array, text, uint64(len(v))}
		for _, s := range v {
			values = append(values, s)
		}
		return values
	}
	return []any{text, value}
}

func encode(out []byte, values ...any) []byte {
	for _, value := range values {
		if s, ok := value.(string); ok {
			out, value = binary.LittleEndian.AppendUint64(out, uint64(len(s))), []byte(s)
		}
		out, _ = binary.Append(out, binary.LittleEndian, value)
	}
	return out
}
