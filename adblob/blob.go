package adblob

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"slices"
)

const blobVersion = 1

var magic = [4]byte{0xD5, 0x48, 0x5A, 0x7E}

// A blob is a header, a record for each capability, and the rest of the descriptor as JSON.
type header struct {
	Magic                          [4]byte
	Version                        uint32
	NameHash                       uint64
	CapCount, CapOffset, CtxOffset uint32
	Length, Checksum               uint32
	Reserved                       [2]uint32
}

type record struct {
	Syscall, Params uint32
	Limits          [3]uint64
}

const headerSize, checksumOffset, recordSize = 0x2C, 0x20, 32

func (d *Descriptor) marshal() []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(d); err != nil {
		panic(err) // Check lets through nothing that JSON can't hold
	}
	return out.Bytes()
}

// Blob compiles a descriptor that has passed Check.
func (d *Descriptor) Blob() []byte {
	rest := *d
	rest.Spec.Capabilities = slices.Clone(d.Spec.Capabilities)
	records := make([]record, len(d.Spec.Capabilities))
	for i := range records {
		c := &rest.Spec.Capabilities[i]
		index := syscallIndex(c.Syscall)
		records[i] = record{Syscall: uint32(index + 1), Params: syscalls[index].mask(c.Params)}
		for place, name := range syscalls[index].limits {
			records[i].Limits[place] = c.Limits[name]
		}
		c.Syscall, c.Params, c.Limits = "", nil, nil
	}
	context, ctxOffset := rest.marshal(), headerSize+recordSize*len(records)

	blob, _ := binary.Append(nil, binary.LittleEndian, header{
		Magic: magic, Version: blobVersion, NameHash: hashName(d.Metadata.Name),
		CapCount: uint32(len(records)), CapOffset: headerSize, CtxOffset: uint32(ctxOffset), Length: uint32(ctxOffset + len(context)),
	})
	blob, _ = binary.Append(blob, binary.LittleEndian, records)
	blob = append(blob, context...)
	binary.LittleEndian.PutUint32(blob[checksumOffset:], checksum(blob))
	return blob
}

func hashName(name string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return hash.Sum64()
}

func checksum(blob []byte) uint32 {
	return crc32.Checksum(slices.Concat(blob[:checksumOffset], make([]byte, 4), blob[checksumOffset+4:]), crc32.MakeTable(crc32.Castagnoli))
}

// allParams is the mask of a grant that lists none: it also covers those that later releases add.
const allParams = 1<<32 - 1

func (s syscall) mask(params []string) (mask uint32) {
	if params == nil {
		return allParams
	}
	for _, param := range params {
		mask |= 1 << slices.Index(s.params, param)
	}
	return mask
}

func (s syscall) paramsOf(mask uint32) []string {
	if mask == allParams {
		return nil
	}
	params := []string{}
	for bit, param := range s.params {
		if mask&(1<<bit) != 0 {
			params = append(params, param)
		}
	}
	return params
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the blob is damaged: %s; compile it again with dshfs adgen", fmt.Sprintf(format, args...))
}

func decodeHeader(blob []byte) (h header, err error) {
	switch _, err := binary.Decode(blob, binary.LittleEndian, &h); {
	case err != nil:
		return h, damaged("it ends after %d bytes, inside its header", len(blob))
	case h.Version != blobVersion:
		return h, fmt.Errorf("the blob has version %d, and this dshfs reads version %d; compile it again with this dshfs adgen", h.Version, blobVersion)
	case int(h.Length) != len(blob):
		return h, damaged("it has %d bytes, and its header says %d", len(blob), h.Length)
	case h.Checksum != checksum(blob):
		return h, damaged("its checksum is wrong")
	case h.CapOffset != headerSize || uint64(h.CtxOffset) != headerSize+recordSize*uint64(h.CapCount) || h.CtxOffset > h.Length:
		return h, damaged("%d capabilities at offset %d and a context at %d don't fit its %d bytes", h.CapCount, h.CapOffset, h.CtxOffset, h.Length)
	case h.Reserved != [2]uint32{}:
		return h, damaged("its reserved fields are not zero")
	}
	return h, nil
}

func decodeBlob(blob []byte) (*Descriptor, error) {
	h, err := decodeHeader(blob)
	if err != nil {
		return nil, err
	}
	d, context := new(Descriptor), json.NewDecoder(bytes.NewReader(blob[h.CtxOffset:]))
	context.DisallowUnknownFields()
	if err := context.Decode(d); err != nil {
		return nil, fmt.Errorf("the blob is damaged, or from a newer dshfs (%q); compile it again with this dshfs adgen", err.Error())
	}
	if context.More() || len(d.Spec.Capabilities) != int(h.CapCount) || hashName(d.Metadata.Name) != h.NameHash {
		return nil, damaged("its header and its context disagree")
	}
	for i := range d.Spec.Capabilities {
		var r record
		_, _ = binary.Decode(blob[headerSize+recordSize*i:], binary.LittleEndian, &r)
		if r.Syscall == 0 || int(r.Syscall) > len(syscalls) {
			return nil, damaged("capability %d has the unknown syscall %d", i, r.Syscall)
		}
		s, c := syscalls[r.Syscall-1], &d.Spec.Capabilities[i]
		c.Syscall, c.Params, c.Limits = s.name, s.paramsOf(r.Params), map[string]uint64{}
		for place, name := range s.limits {
			if r.Limits[place] != 0 {
				c.Limits[name], r.Limits[place] = r.Limits[place], 0
			}
		}
		if s.mask(c.Params) != r.Params || r.Limits != [3]uint64{} {
			return nil, damaged("capability %d has params or limits that %s lacks", i, s.name)
		}
	}
	return d, nil
}
